# MoCo v3 (Chen, Xie and He, 2021) on ViT-B/16, 300 epochs.
# Pass the folder of training images with --data.
method: {name: moco_v3, momentum: 0.99}
backbone: {name: vit_base}
data:
  image_size: 224
  augment:
    - {name: random_resized_crop, scale: [0.08, 1]}
    - {name: horizontal_flip}
    - {name: color_jitter, p: 0.8, brightness: 0.4, contrast: 0.4, saturation: 0.2, hue: 0.1}
    - {name: grayscale, p: 0.2}
    - {name: gaussian_blur, p: 1, sigma: [0.1, 2], view: 0}
    - {name: gaussian_blur, p: 0.1, sigma: [0.1, 2], view: 1}
    - {name: solarize, p: 0.2, view: 1}
schedule: {warmup_epochs: 40}
epochs: 300
batch_size: 4096
output_dir: runs/imagenet_moco_v3_vit_b
