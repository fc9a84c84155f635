# The defaults of `method: moco_v1`, which follow He et al., 2020.
method: {temperature: 0.07, hidden_dim: 0}
data:
  augment:
    - {name: random_resized_crop, scale: [0.2, 1]}
    - {name: grayscale, p: 0.2}
    - {name: color_jitter, brightness: 0.4, contrast: 0.4, saturation: 0.4, hue: 0.4}
    - {name: horizontal_flip}
optimizer: {name: sgd, base_lr: 0.03, momentum: 0.9, weight_decay: 1e-4}
schedule: {name: step, warmup_epochs: auto}
