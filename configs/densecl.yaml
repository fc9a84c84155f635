# DenseCL on the images that --data names. Each `auto` setting is fitted to them.
base: moco.yaml
method: {name: densecl}
output_dir: runs/densecl
