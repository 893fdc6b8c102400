name: Our own drawings of digits
set: {task: digits, handedness: left, laser.power: 3 mW, laser.emission: on}
sweep:
  - dmd.pattern: {images: drawings/digits.tif, labels: drawings/labels.npy}
classify: true
