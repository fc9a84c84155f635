# SwAV on the images that --data names. Each `auto` setting is fitted to them.
base: moco.yaml
method: {name: swav}
output_dir: runs/swav
