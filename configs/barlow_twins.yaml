# Barlow Twins on the images that --data names. Each `auto` setting is fitted to them.
base: moco.yaml
method: {name: barlow_twins}
output_dir: runs/barlow_twins
