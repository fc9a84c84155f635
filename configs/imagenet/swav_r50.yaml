# SwAV (Caron et al., 2020), 800 epochs.
# Pass the folder of training images with --data.
method: {name: swav, prototypes: 3000, freeze_epochs: 1}
backbone: {name: resnet50, stem: imagenet}
data:
  image_size: 224
  local_crops: {size: 96}
schedule: {warmup_epochs: 10, warmup_start: 0.0625}
epochs: 800
batch_size: 4096
bn_group_size: 64  # fits one GPU; the paper normalises over the whole batch
output_dir: runs/imagenet_swav_r50
