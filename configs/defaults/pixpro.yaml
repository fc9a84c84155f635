# The defaults of `method: pixpro`, which follow Xie et al., 2021.
data:
  augment:
    - {name: random_resized_crop, scale: [0.08, 1]}
    - {name: horizontal_flip}
    - {name: color_jitter, p: 0.8, brightness: 0.4, contrast: 0.4, saturation: 0.2, hue: 0.1}
    - {name: grayscale, p: 0.2}
    - {name: gaussian_blur, p: auto, sigma: [0.1, 2]}
    - {name: solarize, p: 0.2, view: 1}
optimizer: {name: lars, base_lr: 1, weight_decay: 1e-5}
schedule: {name: cosine, warmup_epochs: auto}
