# The SLM's bench, emulated. Only lightbench-virtual reads this file; see docs/virtual-bench.md.
time_factor: 0.01 # settling and exposure take a hundredth of their real time
seed: 1

instruments:
  laser: {emulate: nkt-superk} # with its SELECT

camera: {pixels: [256, 256], pitch: 3.45 um, mosaic: mono, bits: 12}

slm:
  source: laser
  power: 2 nW
  waist: 1.4 mm
  pixels: [240, 384]
  pitch: 8 um
  wavelength: 633 nm
  focal_length: 40 mm
  # How the SLM differs from its data sheet.
  hidden:
    response: [0 deg, 75 deg, 185 deg, 300 deg, 390 deg]
    backplane: {z4: 150 nm, z5: -200 nm, z6: 350 nm, z8: 120 nm, z9: -80 nm, z11: 60 nm}
    crosstalk: [4 um, 3 um]
    unmodulated: 3 %
    beam_offset: [0.1 mm, -0.05 mm]

hidden:
  sensor_offset: [24 um, -15 um]
  sensor_rotation: 1.5 deg
  pixel_gains: 1 %
  hot_pixels: 6
