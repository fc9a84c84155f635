base: vit.yaml
method: {name: moco_v3, momentum: 0.95, hidden_dim: 256, dim: 64}
optimizer: {lr: 0.002}
epochs: 4
output_dir: runs/cifar10_moco_v3_vit
