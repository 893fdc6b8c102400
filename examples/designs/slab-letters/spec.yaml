# X, Y and Z, each to its own port, over the band of a 30 nm wide pulse.
design: flat.yaml
start: random
scales: [1]
data: {images: ../letters/train}
test: {images: ../letters/test, every: 2000}
wavelengths: [{from: 1530 nm, to: 1570 nm}]
errors: {cell_phase: 45 deg}
loss: {kind: ports, sharpness: 3, power_weight: 0.33}
steps: 6000
batch: 64
learning_rate: 0.2
