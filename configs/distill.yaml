# Teaches ImageNet's ResNet-18 what DINOv2 sees in your images:
#   passl_train --config distill.yaml --data ~/scans -o data.val=labelled
# Both models are downloaded from the Hugging Face hub, and both have the Apache-2.0 licence.
base: moco.yaml
method: {name: distill, teacher: "hf:facebook/dinov2-small"}
pretrained: auto  # ImageNet's weights for backbone.name; null starts from random ones
output_dir: runs/distill
