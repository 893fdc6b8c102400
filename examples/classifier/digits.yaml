# The digits 0 to 5 among 500 images of the MNIST test set that training never saw.
name: Digits
set: {task: digits, handedness: left, laser.power: 3 mW, laser.emission: on}
sweep:
  - dmd.pattern:
      images: mnist/t10k-images-idx3-ubyte.gz
      labels: mnist/t10k-labels-idx1-ubyte.gz
      first: 9000
      count: 500
      classes: [0, 1, 2, 3, 4, 5]
      binarize: 50 %
classify: true
