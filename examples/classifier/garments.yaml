# Six kinds of garment among the first thousand of the test set in Debian's dataset-fashion-mnist.
name: Garments
set: {task: garments, handedness: left, laser.power: 3 mW, laser.emission: on}
sweep:
  - dmd.pattern:
      images: /usr/share/datasets/fashion-mnist/t10k-images-idx3-ubyte.gz
      labels: /usr/share/datasets/fashion-mnist/t10k-labels-idx1-ubyte.gz
      count: 1000
      stride: 2 # leave this out to take them all
      classes: [0, 1, 4, 7, 8, 9]
      binarize: 10 %
classify: true
