name: letters, one pixel flipped
set: {task: letters, laser.wavelength: 1550 nm, laser.power: 5 mW, laser.emission: on}
sweep:
  - dmd.pattern: {images: ../designs/letters/test}
classify: true
