# DINO on the images that --data names. Each `auto` setting is fitted to them.
base: moco.yaml
method: {name: dino}
output_dir: runs/dino
