# The defaults of `method: moco_v3`, which follow Chen, Xie and He, 2021.
data:
  augment:
    - {name: random_resized_crop, scale: [0.2, 1]}
    - {name: horizontal_flip}
    - {name: color_jitter, p: 0.8, brightness: 0.4, contrast: 0.4, saturation: 0.2, hue: 0.1}
    - {name: grayscale, p: 0.2}
    - {name: gaussian_blur, p: auto, sigma: [0.1, 2]}
    - {name: solarize, p: 0.2, view: 1}
optimizer: {name: lars, base_lr: 0.6, weight_decay: 1e-6}
schedule: {name: cosine, warmup_epochs: auto}
