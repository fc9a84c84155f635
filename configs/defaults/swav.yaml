# The defaults of `method: swav`, which follow Caron et al., 2020.
data:
  local_crops: {count: 6}
  augment:
    - {name: random_resized_crop, scale: [0.14, 1]}
    - {name: horizontal_flip}
    - {name: color_jitter, p: 0.8, brightness: 0.8, contrast: 0.8, saturation: 0.8, hue: 0.2}
    - {name: grayscale, p: 0.2}
    - {name: gaussian_blur, p: auto, sigma: [0.1, 2]}
optimizer: {name: lars, base_lr: 0.3, weight_decay: 1e-6, exempt: []}
schedule: {name: cosine, warmup_epochs: auto, final: 0.001}
