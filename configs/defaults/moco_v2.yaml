# The defaults of `method: moco_v2`, which follow Chen et al., 2020.
method: {temperature: 0.2}
data:
  augment:
    - {name: random_resized_crop, scale: [0.2, 1]}
    - {name: color_jitter, p: 0.8, brightness: 0.4, contrast: 0.4, saturation: 0.4, hue: 0.1}
    - {name: grayscale, p: 0.2}
    - {name: gaussian_blur, p: auto, sigma: [0.1, 2]}
    - {name: horizontal_flip}
optimizer: {name: sgd, base_lr: 0.03, momentum: 0.9, weight_decay: 1e-4}
schedule: {name: cosine, warmup_epochs: auto}
