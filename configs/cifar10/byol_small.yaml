base: small.yaml
method: {name: byol, momentum: 0.9, hidden_dim: 512, dim: 512, predictor_dim: 128, head_ending: norm_without_affine}
# This loss is four times as steep as SimSiam's, so the rate is a quarter of simsiam_small.yaml's, and
# the decay is four times its decay.
optimizer:
  {name: sgd, lr: 0.025, weight_decay: 4e-3, groups: [{match: predictor.*, lr_scale: 10, constant_lr: true}]}
epochs: 5
output_dir: runs/cifar10_byol_small
