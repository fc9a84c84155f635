# The preset `data.augment: photos`, which is MoCo v2's (Chen et al., 2020). It changes colours
# strongly, since colour says little about what an object is.
augment:
  - {name: random_resized_crop, scale: [0.2, 1]}
  - {name: color_jitter, p: 0.8, brightness: 0.4, contrast: 0.4, saturation: 0.4, hue: 0.1}
  - {name: grayscale, p: 0.2}
  - {name: gaussian_blur, p: auto, sigma: [0.1, 2]}
  - {name: horizontal_flip}
