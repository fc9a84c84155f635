# The base of the short CIFAR-10 recipes. Its narrow network and ImageNet stem let a run finish in
# minutes on a CPU. docs/methods.md has the scores. Pass the training images with --data.
backbone: {name: resnet18, width: 16, stem: imagenet}
data:
  image_size: 32
  mean: [0.491, 0.482, 0.447]
  std: [0.247, 0.243, 0.262]
  augment:
    - {name: random_resized_crop, scale: [0.3, 1]}
    - {name: color_jitter, p: 0.8, brightness: 0.4, contrast: 0.4, saturation: 0.4, hue: 0.1}
    - {name: grayscale, p: 0.2}
    - {name: horizontal_flip}
schedule: {name: cosine, warmup_epochs: 0.3}
epochs: 3
batch_size: 128
log_every: 50
