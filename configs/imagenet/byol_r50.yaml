# "Bootstrap Your Own Latent" (Grill et al., 2020), 1,000 epochs.
# Pass the folder of training images with --data.
method: {name: byol, momentum: 0.996}
backbone: {name: resnet50, stem: imagenet, zero_init_residual: true}
data:
  image_size: 224
  augment:
    - {name: random_resized_crop, scale: [0.08, 1], interpolation: bicubic}
    - {name: horizontal_flip}
    - {name: color_jitter, style: byol, p: 0.8, brightness: 0.4, contrast: 0.4, saturation: 0.2, hue: 0.1}
    - {name: grayscale, p: 0.2}
    - {name: gaussian_blur, p: 1, sigma: [0.1, 2], view: 0}
    - {name: gaussian_blur, p: 0.1, sigma: [0.1, 2], view: 1}
    - {name: solarize, p: 0.2, view: 1}
schedule: {warmup_epochs: 10}
epochs: 1000
batch_size: 4096
bn_group_size: 64  # fits one GPU; the paper uses 4096, which needs the whole batch in memory at once
output_dir: runs/imagenet_byol_r50
