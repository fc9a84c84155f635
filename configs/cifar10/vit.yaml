# The base of the short CIFAR-10 recipes for a Vision Transformer, which sees 16 patches.
base: small.yaml
backbone: {name: vit_tiny, width: 64, depth: 4, heads: 2, patch_size: 8, stem: null}
