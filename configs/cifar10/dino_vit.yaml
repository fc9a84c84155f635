base: vit.yaml
method: {name: dino, momentum: 0.99, hidden_dim: 256, dim: 64, prototypes: 512, freeze_epochs: 0}
backbone: {drop_path: 0}
data:
  local_crops: {count: 0}
optimizer: {lr: 0.001, weight_decay: 0.04}
epochs: 4
output_dir: runs/cifar10_dino_vit
