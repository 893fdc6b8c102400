# It runs with no calibration, so the best-coupled port wins too often. After 'lightbench calibrate ports', run letters.yaml.
name: letters, ports not calibrated
set: {task: letters, laser.wavelength: 1550 nm, laser.power: 5 mW, laser.emission: on}
sweep:
  - dmd.pattern: {images: ../designs/letters/test}
classify: {calibrated: false}
