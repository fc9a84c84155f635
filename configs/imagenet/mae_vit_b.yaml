# MAE (He et al., 2022) on ViT-B/16, 1,600 epochs.
# Pass the folder of training images with --data.
method: {name: mae}
backbone: {name: vit_base}
data: {image_size: 224}
schedule: {warmup_epochs: 40}
epochs: 1600
batch_size: 4096
output_dir: runs/imagenet_mae_vit_b
