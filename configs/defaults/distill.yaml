# The defaults of `method: distill`. The rate is for a student that starts from random weights.
data:
  augment:
    - {name: random_resized_crop, scale: [0.3, 1]}
    - {name: horizontal_flip}
optimizer: {name: adamw, base_lr: 0.002, weight_decay: 1e-4}
schedule: {name: cosine, warmup_epochs: auto}
