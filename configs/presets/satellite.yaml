# The preset `data.augment: satellite`. Images from above have no upright direction, so they may be
# turned. The ratios between the bands tell kinds of ground apart, so they are preserved.
augment:
  - {name: random_resized_crop, scale: [0.2, 1]}
  - {name: quarter_turn}
  - {name: horizontal_flip}
  - {name: color_jitter, p: 0.8, brightness: 0.4, contrast: 0.4}
  - {name: gaussian_blur, p: auto, sigma: [0.1, 2]}
