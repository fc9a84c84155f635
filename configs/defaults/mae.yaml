# The defaults of `method: mae`, which follow He et al., 2022. transformers/mae.yaml has the rest.
data:
  augment:
    - {name: random_resized_crop, scale: [0.2, 1], interpolation: bicubic}
    - {name: horizontal_flip}
