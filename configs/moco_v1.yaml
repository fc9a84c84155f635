# MoCo v1, fitted to whatever --data names.
base: moco.yaml
method: {name: moco_v1}
output_dir: runs/moco_v1
