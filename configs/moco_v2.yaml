# MoCo v2 on the images that --data names. Each `auto` setting is fitted to them.
base: moco.yaml
method: {name: moco_v2}
output_dir: runs/moco_v2
