# Run `lightbench calibrate slm --bench bench.yaml` first.
name: A focus, a steered focus and a ring
set:
  laser.power: 30 %
  laser.emission: on
  aotf.wavelength: 633 nm
  camera.exposure: auto
sweep:
  - slm.pattern: [flat.png, ramp.png, vortex.png]
slm: {compare: true}
