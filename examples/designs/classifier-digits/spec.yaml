design: flat.yaml
scales: [1, 2]
data:
  images: ../mnist/t10k-images-idx3-ubyte.gz
  labels: ../mnist/t10k-labels-idx1-ubyte.gz
  count: 9000
  classes: [0, 1, 2, 3, 4, 5]
  binarize: 50 %
  shift: 1
  warp: 20 %
test:
  images: ../mnist/t10k-images-idx3-ubyte.gz
  labels: ../mnist/t10k-labels-idx1-ubyte.gz
  first: 9000
  classes: [0, 1, 2, 3, 4, 5]
  binarize: 50 %
  every: 4500
wavelengths: 800 nm
errors: {layer_offset: 0.5 um, inner_gap: 5 um, object_offset: 2 um}
loss: {kind: classifier, sharpness: 10, efficiency_weight: 0.5}
steps: 4500
batch: 16
learning_rate: 0.01
coarse: {until: 100 %, sampling: 4 um}
