base: small.yaml
method: {name: pixpro, momentum: 0.95, hidden_dim: 256, dim: 128}
backbone: {stem: small}  # this method needs a last feature map of several cells
data: {image_size: 16}
optimizer: {name: adamw, lr: 0.004, weight_decay: 0.05}
output_dir: runs/cifar10_pixpro_small
