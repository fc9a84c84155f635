# The defaults of `method: barlow_twins`, which follow Zbontar et al., 2021.
base: vicreg.yaml
optimizer:
  groups: [{match: [biases, norms], lr_scale: 0.024}]
