# The defaults of `method: dino`, which follow Caron et al., 2021, in its settings for a ResNet.
data:
  local_crops: {count: 8}
  augment:
    - {name: random_resized_crop, scale: [0.14, 1], interpolation: bicubic}
    - {name: horizontal_flip}
    - {name: color_jitter, p: 0.8, brightness: 0.4, contrast: 0.4, saturation: 0.2, hue: 0.1}
    - {name: grayscale, p: 0.2}
    - {name: gaussian_blur, p: auto, sigma: [0.1, 2]}
    - {name: solarize, p: 0.2, view: 1}
optimizer: {name: sgd, base_lr: 0.03, weight_decay: 1e-4, exempt: [biases, norms]}
schedule: {name: cosine, warmup_epochs: auto}
