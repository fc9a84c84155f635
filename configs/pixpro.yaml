# PixPro on the images that --data names. Each `auto` setting is fitted to them.
base: moco.yaml
method: {name: pixpro}
output_dir: runs/pixpro
