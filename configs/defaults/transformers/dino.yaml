# The defaults of `method: dino` on a ViT or a ConvNeXt, which follow Caron et al., 2021.
backbone: {drop_path: 0.1}
data:
  local_crops: {scale: [0.05, 0.4]}
  augment:
    - {name: random_resized_crop, scale: [0.4, 1], interpolation: bicubic}
    - {name: horizontal_flip}
    - {name: color_jitter, p: 0.8, brightness: 0.4, contrast: 0.4, saturation: 0.2, hue: 0.1}
    - {name: grayscale, p: 0.2}
    - {name: gaussian_blur, p: auto, sigma: [0.1, 2]}
    - {name: solarize, p: 0.2, view: 1}
optimizer: {weight_decay: {start: 0.04, end: 0.4}, clip_grad_norm: 3}
