# DINO (Caron et al., 2021) on ViT-S/16, 100 epochs.
# Pass the folder of training images with --data.
method: {name: dino, momentum: 0.996, prototypes: 65536, freeze_epochs: 1}
backbone: {name: vit_small, position_resize: offset}
data:
  image_size: 224
  augment:
    - {name: random_resized_crop, scale: [0.4, 1], interpolation: bicubic}
    - {name: horizontal_flip}
    - {name: color_jitter, p: 0.8, brightness: 0.4, contrast: 0.4, saturation: 0.2, hue: 0.1}
    - {name: grayscale, p: 0.2}
    - {name: gaussian_blur, p: 1, sigma: [0.1, 2], view: 0}
    - {name: gaussian_blur, p: 0.1, sigma: [0.1, 2], view: 1}
    - {name: gaussian_blur, p: 0.5, sigma: [0.1, 2], view: 2}
    - {name: solarize, p: 0.2, view: 1}
schedule: {warmup_epochs: 10, final: 0.001}
epochs: 100
batch_size: 512
output_dir: runs/imagenet_dino_vit_s
