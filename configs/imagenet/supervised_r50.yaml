# torchvision's original classification recipe, 90 epochs.
# Pass the folder of training images with --data.
method: {name: supervised}
backbone: {name: resnet50, stem: imagenet}
data:
  image_size: 224
schedule: {name: step, milestones: [30, 60], warmup_epochs: 0}
epochs: 90
batch_size: 256
bn_group_size: 32  # the paper divides its batch among 8 GPUs
output_dir: runs/imagenet_supervised_r50
