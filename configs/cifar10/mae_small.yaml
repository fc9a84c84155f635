base: vit.yaml
method: {name: mae, decoder_width: 64, decoder_depth: 1}
data:
  augment:
    - {name: random_resized_crop, scale: [0.6, 1]}
    - {name: horizontal_flip}
optimizer: {lr: 0.003}
epochs: 8
output_dir: runs/cifar10_mae_small
