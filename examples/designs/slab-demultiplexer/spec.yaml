# Light from all the couplers, to a port for each wavelength.
design: flat.yaml
start: random
scales: [1]
data: {images: all-lit.npy}
test: {images: all-lit.npy, every: 1000}
wavelengths: [1490 nm, 1530 nm, 1570 nm]
errors: {cell_phase: 45 deg, thickness: 2 nm}
loss: {kind: ports, by_wavelength: true, power_weight: 0.12}
steps: 3000
batch: 1
learning_rate: 0.2
