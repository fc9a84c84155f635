# The defaults of `method: vicreg`, which follow Bardes, Ponce and LeCun, 2022.
base: byol.yaml
optimizer: {base_lr: 0.2, weight_decay: 1e-6}
schedule: {final: 0.001}
