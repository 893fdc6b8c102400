# A first sweep, which needs no calibration. The other plans compare with the twin: run `lightbench calibrate all` before them.
name: Wavelength by polarization
set:
  laser.power: 30 %
  laser.emission: on
  object: two
  direction: forward
  device: in
  camera.exposure: auto
sweep:
  - aotf.wavelength: [467.5 nm, 525 nm, 627.5 nm]
  - polarizer.angle: {from: 0 deg, to: 90 deg, step: 30 deg}
measure: [camera]
