base: small.yaml
method: {name: densecl, momentum: 0.98, queue_size: 2048, hidden_dim: 512, head_norm: true, head_ending: norm_without_affine}
backbone: {stem: unpooled}  # this method needs a last feature map of several cells
optimizer: {name: adamw, lr: 0.004, weight_decay: 0.05}
output_dir: runs/cifar10_densecl_small
