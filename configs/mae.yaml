# A masked autoencoder on the images that --data names. Each `auto` setting is fitted to them.
base: moco.yaml
method: {name: mae}
backbone: {name: vit_small}
epochs: 400
output_dir: runs/mae
