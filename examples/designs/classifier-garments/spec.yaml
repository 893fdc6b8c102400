design: flat.yaml
frozen: 1
scales: [1, 2]
data:
  images: /usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz
  labels: /usr/share/datasets/fashion-mnist/train-labels-idx1-ubyte.gz
  classes: [0, 1, 4, 7, 8, 9]
  binarize: 10 %
test:
  images: /usr/share/datasets/fashion-mnist/t10k-images-idx3-ubyte.gz
  labels: /usr/share/datasets/fashion-mnist/t10k-labels-idx1-ubyte.gz
  first: 9000
  classes: [0, 1, 4, 7, 8, 9]
  binarize: 10 %
  every: 2500
wavelengths: 800 nm
errors: {layer_offset: 0.5 um, inner_gap: 5 um, object_offset: 2 um}
loss: {kind: classifier, sharpness: 10, efficiency_weight: 0.5}
steps: 2500
batch: 16
learning_rate: 0.01
coarse: {until: 100 %, sampling: 4 um}
