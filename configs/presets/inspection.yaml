# The preset `data.augment: inspection`, for textures and parts. A flaw may be small and lie at the
# edge of the frame, so the crops keep nearly all of it, evaluation sees all of it, and nothing is
# blurred.
augment:
  - {name: random_resized_crop, scale: [0.85, 1]}
  - {name: horizontal_flip}
  - {name: vertical_flip}
  - {name: color_jitter, p: 0.8, brightness: 0.2, contrast: 0.2}
preprocess: [stretch, center_crop]
