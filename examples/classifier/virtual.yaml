# The classifier's bench, emulated. Only lightbench-virtual reads this file; see docs/virtual-bench.md.
time_factor: 0.01 # motion, exposure and uploads take a hundredth of their real time
seed: 1

instruments:
  laser: {emulate: scpi-source}
  polarizer: {emulate: thorlabs-k10cr1, homed: true}
  plate: {emulate: thorlabs-k10cr1, serial: 55000102, homed: true}
  dmd: {emulate: ti-dlpc900}
  shared: {emulate: thorlabs-bsc203, stage: NanoMax-300, homed: true}
  plugin: {emulate: thorlabs-bsc203, stage: NanoMax-300, serial: 70000102, homed: true}

# The pitch is a pixel's size as seen through the objective.
camera: {pixels: [200, 200], pitch: 3 um, mosaic: mono, bits: 12}

triggers: {dmd.out2: camera.in}

light_path:
  source: laser
  bandwidth: 0 nm
  projector: dmd
  mirror_pitch: 7.5 um
  tasks:
    digits: ../designs/classifier-digits/design.yaml
    garments: ../designs/classifier-garments/design.yaml
  plates: {1: polarizer, 2: plate}
  layer_stages: [shared, plugin]
  layer_origin: 2 mm
  sampling: 1.25 um

# What calibration has to find, or the design has to bear.
hidden:
  layer_offsets: [[6 um, -4 um], [0 um, 0 um]]
  seating:
    digits: [-7 um, 6 um, 25 um]
    garments: [15 um, -12 um, -30 um]
  gaps: [40 um, 0 um, -30 um]
  object_offset: [-5 um, 4 um]
  conversion: -5 %
  retardance: 3 deg
  polarizer_zero: 1.2 deg
  polarizer_leak: 0.1 %
  illumination_slope: 5 %
  sensor_offset: [14 um, -9 um]
  sensor_rotation: 1.1 deg
  sensor_mirrored: true
  pixel_gains: 1 %
  dark_level: 63
  hot_pixels: 8
