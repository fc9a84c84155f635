base: small.yaml
method: {name: distill}
output_dir: runs/cifar10_distill_small
