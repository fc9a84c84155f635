# SimSiam on the images that --data names. Each `auto` setting is fitted to them.
base: moco.yaml
method: {name: simsiam}
output_dir: runs/simsiam
