# The defaults of `method: nnclr`, which follow Dwibedi et al., 2021. The views are BYOL's.
base: byol.yaml
optimizer: {base_lr: 0.3, weight_decay: 1e-6}
