# The defaults of `method: densecl`, which follow Wang et al., 2021.
base: moco_v2.yaml
