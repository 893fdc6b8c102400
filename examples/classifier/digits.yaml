# The digits 0 to 5 among the last thousand of the MNIST test set, which training never saw. Put its two files in mnist/.
name: Digits
set: {task: digits, handedness: left, laser.power: 3 mW, laser.emission: on}
sweep:
  - dmd.pattern:
      images: mnist/t10k-images-idx3-ubyte.gz
      labels: mnist/t10k-labels-idx1-ubyte.gz
      first: 9000
      stride: 2 # leave this out to take them all
      classes: [0, 1, 2, 3, 4, 5]
      binarize: 50 %
classify: true
