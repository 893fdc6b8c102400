# With the wrong handedness, the analyser stops the light that the layers shaped.
name: Both handednesses
set: {task: digits, laser.power: 3 mW, laser.emission: on}
sweep:
  - handedness: [left, right]
  - dmd.pattern: {images: drawings/digits.tif, labels: drawings/labels.npy, count: 60}
classify: true
