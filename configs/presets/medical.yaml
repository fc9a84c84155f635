# The preset `data.augment: medical`, for scans and radiographs. Findings are small, so the crops
# are large. Left differs from right, so nothing is flipped.
augment:
  - {name: random_resized_crop, scale: [0.5, 1]}
  - {name: rotation, p: 0.8, degrees: 15}
  - {name: color_jitter, p: 0.8, brightness: 0.3, contrast: 0.3}
  - {name: gaussian_blur, p: auto, sigma: [0.1, 1]}
  - {name: gaussian_noise, p: 0.5, sigma: [0, 0.03]}
