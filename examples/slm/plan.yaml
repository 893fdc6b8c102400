# The SLM as it comes. corrected.yaml shows the same patterns with its calibration.
name: A focus, a steered focus and a ring, not corrected
set:
  laser.power: 30 %
  laser.emission: on
  aotf.wavelength: 633 nm
  camera.exposure: auto
sweep:
  - slm.pattern: [flat.png, ramp.png, vortex.png]
measure: [camera]
slm: {correct: false}
