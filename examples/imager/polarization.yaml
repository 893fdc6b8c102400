# One object at seven polarizer angles, in both directions.
name: Polarization sweep
set:
  laser.power: 30 %
  laser.emission: on
  aotf.wavelength: 525 nm
  object: two
sweep:
  # The pass with the device out is the reference for the efficiency.
  - device: [out, in, in]
    direction: [forward, forward, backward]
  - polarizer.angle: {from: 0 deg, to: 90 deg, step: 15 deg}
compare: true
