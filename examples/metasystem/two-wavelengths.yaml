name: letters at two wavelengths
set: {task: letters-2, laser.power: 5 mW, laser.emission: on}
sweep:
  - laser.wavelength: [1530 nm, 1570 nm]
  - dmd.pattern: {images: ../designs/letters/test}
classify: true
