# Trains a classifier on the labelled images that --data names. To fine-tune, add --pretrained FILE.
# To train only the classifier, also add -o backbone.frozen_stages=4.
base: moco.yaml
method: {name: supervised}
epochs: 90
output_dir: runs/supervised
