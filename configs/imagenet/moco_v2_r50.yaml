# "Improved Baselines with Momentum Contrastive Learning" (Chen et al., 2020), 200 epochs.
# Pass the folder of training images with --data.
method: {name: moco_v2, temperature: 0.2, momentum: 0.999, queue_size: 65536, hidden_dim: 2048}
backbone: {name: resnet50, stem: imagenet}
data: {image_size: 224}
optimizer: {lr: 0.03, weight_decay: 1e-4}
schedule: {name: cosine, warmup_epochs: 0}
epochs: 200
batch_size: 256
bn_group_size: 32  # the paper divides its batch among 8 GPUs
output_dir: runs/imagenet_moco_v2_r50
