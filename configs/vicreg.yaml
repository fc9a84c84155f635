# VICReg on the images that --data names. Each `auto` setting is fitted to them.
base: moco.yaml
method: {name: vicreg}
output_dir: runs/vicreg
