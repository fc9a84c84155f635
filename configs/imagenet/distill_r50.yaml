# Distils DINOv2-B into a ResNet-50 that starts from random weights. It follows no paper's recipe.
method: {name: distill, teacher: "hf:facebook/dinov2-base"}
backbone: {name: resnet50, stem: imagenet}
data: {image_size: 224}
optimizer: {lr: 0.002, weight_decay: 0.05}
epochs: 100
batch_size: 1024
output_dir: runs/imagenet_distill_r50
