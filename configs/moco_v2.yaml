# MoCo v2, fitted to whatever --data names.
base: moco.yaml
method: {name: moco_v2}
output_dir: runs/moco_v2
