# A short run that reaches the paper's two-layer figures, with `--relief thin`.
design: flat.yaml
levels: 16
data: {images: ../mnist/t10k-images-idx3-ubyte.gz, count: 9000}
test: {images: ../mnist/t10k-images-idx3-ubyte.gz, first: 9900, count: 50, every: 500}
wavelengths:
  - {from: 450 nm, to: 520 nm}
  - {from: 520 nm, to: 590 nm}
  - {from: 590 nm, to: 650 nm, weight: 2}
loss:
  kind: imager
  weights: {forward_pcc: 1, backward_pcc: 0.25, forward_efficiency: 0.34, backward_efficiency: 1.0}
  backward_pcc_floor: 0.05
steps: 1000
learning_rate: 0.07
coarse: {until: 100 %, sampling: 760 nm}
