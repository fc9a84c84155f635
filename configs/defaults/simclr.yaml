# The defaults of `method: simclr`, which follow Chen et al., 2020.
method: {temperature: 0.1}
data:
  augment:
    - {name: random_resized_crop, scale: [0.08, 1], interpolation: bicubic}
    - {name: horizontal_flip}
    - {name: color_jitter, p: 0.8, brightness: 0.8, contrast: 0.8, saturation: 0.8, hue: 0.2}
    - {name: grayscale, p: 0.2}
    - {name: gaussian_blur, p: auto, sigma: [0.1, 2]}
optimizer: {name: lars, base_lr: 0.3, momentum: 0.9, weight_decay: 1e-6}
schedule: {name: cosine, warmup_epochs: auto}
