# MoCo v2 on Fashion-MNIST in a few minutes on two cores. tools/quickstart runs it.
# So short a run gains from many small steps, a short queue and a teacher that keeps up.
base: moco.yaml
method: {temperature: 0.1, momentum: 0.98, queue_size: 1024, hidden_dim: 512}
backbone: {width: 16}
data:
  mean: 0.286
  std: 0.353
  augment:  # the images are grey, so hue and saturation would do nothing
    - {name: random_resized_crop, scale: [0.3, 1]}
    - {name: color_jitter, p: 0.8, brightness: 0.4, contrast: 0.4}
    - {name: horizontal_flip}
optimizer: {lr: 0.06, weight_decay: 5e-4}
schedule: {warmup_epochs: 0}
epochs: 2
batch_size: 64
log_every: 50
output_dir: runs/quickstart
