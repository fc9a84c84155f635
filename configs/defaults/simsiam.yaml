# The defaults of `method: simsiam`, which follow Chen and He, 2021.
data: {augment: photos}
optimizer:
  {name: sgd, weight_decay: 1e-4, base_lr: 0.05, groups: [{match: predictor.*, constant_lr: true}]}
schedule: {name: cosine}
