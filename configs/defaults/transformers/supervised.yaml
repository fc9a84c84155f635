# The defaults of `method: supervised` on a ViT or a ConvNeXt, which follow Touvron et al., 2021.
backbone: {drop_path: 0.1}
optimizer: {base_lr: 0.00025, exempt: [biases, norms, embeddings]}
