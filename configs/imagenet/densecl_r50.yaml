# DenseCL (Wang et al., 2021), 200 epochs.
# Pass the folder of training images with --data.
method: {name: densecl, momentum: 0.999, queue_size: 65536}
backbone: {name: resnet50, stem: imagenet}
data:
  image_size: 224
schedule: {warmup_epochs: 0}
epochs: 200
batch_size: 256
bn_group_size: 32  # the paper divides its batch among 8 GPUs
output_dir: runs/imagenet_densecl_r50
