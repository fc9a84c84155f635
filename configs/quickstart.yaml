base: moco.yaml
