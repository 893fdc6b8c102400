# X, Y and Z at 1530 nm to the first three ports, and at 1570 nm to the others.
design: flat.yaml
start: random
scales: [1]
data: {images: ../letters/train}
test: {images: ../letters/test, every: 2000}
wavelengths: [1530 nm, 1570 nm]
errors: {cell_phase: 45 deg, thickness: 2 nm}
loss: {kind: ports, by_wavelength: true, sharpness: 2, power_weight: 0.2}
steps: 6000
batch: 64
learning_rate: 0.2
