name: letters across the C band
set: {task: letters, laser.power: 5 mW, laser.emission: on}
sweep:
  - laser.wavelength: {from: 1530 nm, to: 1565 nm, step: 5 nm}
  - dmd.pattern: {images: ../designs/letters/test}
classify: true
