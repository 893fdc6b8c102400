design: flat.yaml
scales: [1, 4, 16]
data:
  images: ../mnist/t10k-images-idx3-ubyte.gz
  labels: ../mnist/t10k-labels-idx1-ubyte.gz
  count: 9000
  classes: [0, 1, 2, 3, 4, 5]
  binarize: 50 %
  shift: 1
test:
  images: ../mnist/t10k-images-idx3-ubyte.gz
  labels: ../mnist/t10k-labels-idx1-ubyte.gz
  first: 9000
  classes: [0, 1, 2, 3, 4, 5]
  binarize: 50 %
  every: 3000
wavelengths: 800 nm
errors: {layer_offset: 1 um, inner_gap: 10 um, object_offset: 2 um}
loss: {kind: classifier, sharpness: 3, efficiency_weight: 2}
steps: 3000
batch: 16
learning_rate: 0.02
coarse: {until: 100 %, sampling: 3.3 um}
