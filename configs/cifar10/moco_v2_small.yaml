# A short MoCo v2 run on CIFAR-10 that suits a CPU. docs/methods.md has its scores.
# Pass the folder of training images with --data.
method: {name: moco_v2, temperature: 0.2, momentum: 0.99, queue_size: 4096, hidden_dim: 512}
backbone: {name: resnet18, width: 16, stem: small}
data: {image_size: 32, mean: [0.491, 0.482, 0.447], std: [0.247, 0.243, 0.262]}
optimizer: {lr: 0.12, weight_decay: 5e-4}
# Without warm-up, the first steps at this rate inflate the head's weights, and little is learnt for
# the next few hundred.
schedule: {name: cosine, warmup_epochs: 1}
epochs: 10
batch_size: 256
output_dir: runs/cifar10_moco_v2_small
