# "A Simple Framework for Contrastive Learning of Visual Representations" (Chen et al., 2020),
# 100 epochs. Pass the folder of training images with --data.
method: {name: simclr, temperature: 0.1, hidden_dim: 2048}
backbone: {name: resnet50, stem: imagenet, zero_init_residual: true}
data: {image_size: 224}
schedule: {warmup_epochs: 10}
epochs: 100
batch_size: 4096
bn_group_size: 64  # fits one GPU; the paper uses 4096, which needs the whole batch in memory at once
output_dir: runs/imagenet_simclr_r50
