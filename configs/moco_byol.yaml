# MoCo-BYOL on the images that --data names. Each `auto` setting is fitted to them.
base: moco.yaml
method: {name: moco_byol}
output_dir: runs/moco_byol
