# Put the two files of the MNIST test set, by LeCun, Cortes and Burges, in ../mnist.
design: flat.yaml
start: random
scales: [1]
data: {images: ../mnist/t10k-images-idx3-ubyte.gz, labels: ../mnist/t10k-labels-idx1-ubyte.gz, count: 9000, warp: 18 %}
test: {images: ../mnist/t10k-images-idx3-ubyte.gz, labels: ../mnist/t10k-labels-idx1-ubyte.gz, first: 9000, every: 3000}
wavelengths: [1550 nm]
errors: {cell_phase: 20 deg}
loss: {kind: ports, sharpness: 4, power_weight: 0.02}
steps: 3000
batch: 256
learning_rate: 0.05
