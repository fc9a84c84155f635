# The defaults of `method: moco_v3` on a ViT or a ConvNeXt, which follow Chen, Xie and He, 2021.
method: {temperature: 0.2, head_layers: 3, predictor_ending: norm_without_affine}
backbone: {init: split_xavier, position_table: moco_v3, frozen_patches: true}
optimizer: {base_lr: 0.00015, weight_decay: 0.1, exempt: []}
