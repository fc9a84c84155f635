# "Momentum Contrast for Unsupervised Visual Representation Learning" (He et al., 2020).
# Pass the folder of training images with --data.
base: moco_v2_r50.yaml
method: {name: moco_v1, temperature: 0.07, hidden_dim: 0}
schedule: {name: step, milestones: [120, 160]}
output_dir: runs/imagenet_moco_v1_r50
