# The defaults of `method: mae`, which follow He et al., 2022.
backbone: {init: xavier, position_table: mae}
optimizer: {base_lr: 0.00015, beta2: 0.95}
