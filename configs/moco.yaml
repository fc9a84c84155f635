# MoCo v2 on your images:   passl_train --config moco.yaml --data ~/photos
# Each `auto` is fitted to the data and the batch. --dry-run shows every key and its value.
method: {name: moco_v2}
backbone: {name: resnet18, stem: auto}
data:
  train: /usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz  # from Debian's dataset-fashion-mnist
  image_size: auto
optimizer: {lr: auto}
epochs: 200
batch_size: auto
output_dir: runs/moco
