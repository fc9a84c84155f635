# SimSiam (Chen and He, 2021), 100 epochs.
# Pass the folder of training images with --data.
method: {name: simsiam, hidden_dim: 2048, predictor_dim: 512}
backbone: {name: resnet50, stem: imagenet, zero_init_residual: true}
data:
  image_size: 224
schedule: {every: epoch}
epochs: 100
batch_size: 512
bn_group_size: 64  # fits one GPU; the paper normalises over the whole batch
output_dir: runs/imagenet_simsiam_r50
