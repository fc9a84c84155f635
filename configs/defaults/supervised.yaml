# The defaults of `method: supervised`, which follow He et al., 2016. The schedule is a cosine.
data:
  augment: [random_resized_crop, horizontal_flip]
optimizer: {name: sgd, base_lr: 0.1, weight_decay: 1e-4}
schedule: {name: cosine, warmup_epochs: auto}
