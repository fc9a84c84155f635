# SimCLR on the images that --data names. Each `auto` setting is fitted to them.
base: moco.yaml
method: {name: simclr}
output_dir: runs/simclr
