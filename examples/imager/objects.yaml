# Ten objects under three lines at once, in both directions.
name: Ten objects in colour
set:
  laser.power: 30 %
  laser.emission: on
  polarizer.angle: 45 deg
  aotf.wavelength: [627.5 nm, 525 nm, 467.5 nm]
sweep:
  # The pass with the device out is the reference for the efficiency.
  - device: [out, in, in]
    direction: [forward, forward, backward]
  - object: [one, two, three, four, five, six, seven, nine, hook, flag]
compare: true
