# MoCo v3 on the images that --data names. Each `auto` setting is fitted to them.
base: moco.yaml
method: {name: moco_v3}
output_dir: runs/moco_v3
