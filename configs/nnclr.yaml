# NNCLR on the images that --data names. Each `auto` setting is fitted to them.
base: moco.yaml
method: {name: nnclr}
output_dir: runs/nnclr
