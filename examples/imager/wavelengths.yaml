# One object at eight single wavelengths, in both directions.
name: Wavelength sweep
set:
  laser.power: 30 %
  laser.emission: on
  polarizer.angle: 45 deg
  object: two
sweep:
  # The pass with the device out is the reference for the efficiency.
  - device: [out, in, in]
    direction: [forward, forward, backward]
  - aotf.wavelength: [627.5 nm, 600 nm, 575 nm, 550 nm, 525 nm, 510 nm, 490 nm, 467.5 nm]
compare: true
