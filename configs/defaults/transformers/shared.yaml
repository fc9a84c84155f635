# The defaults of every method on a ViT or a ConvNeXt, unless its file in this folder says otherwise.
optimizer: {name: adamw, base_lr: 0.0005, weight_decay: 0.05}
schedule: {name: cosine, warmup_epochs: auto}
