# The defaults of `method: moco_byol`, which follow PASSL.
base: byol.yaml
optimizer: {base_lr: 0.3, weight_decay: 1e-6}
