name: Our own drawings of garments
set: {task: garments, handedness: left, laser.power: 3 mW, laser.emission: on}
sweep:
  - dmd.pattern: {images: drawings/garments.tif, labels: drawings/labels.npy}
classify: true
