# The metalens's bench, emulated. Only lightbench-virtual reads this file; see docs/virtual-bench.md.
time_factor: 0.01 # motion and exposure take a hundredth of their real time
seed: 1

instruments:
  laser: {emulate: nkt-superk} # with its SELECT
  carriage: {emulate: thorlabs-kdc101, stage: Z825, homed: true}
  focus: {emulate: thorlabs-kdc101, stage: Z825, serial: 27000102, homed: true}

camera: {pixels: [160, 160], pitch: 3.45 um, mosaic: mono, bits: 12}

light_path:
  source: laser
  filter: laser
  bandwidth: 0 nm
  objects:
    beam: {image: white.png}
  design: ../designs/metalens/design.yaml
  carriage: carriage
  in_beam: 5 mm
  sensor_stage: focus
  sensor_focus: 12.15 mm # there the objective looks as far behind the lens as the design says

# How the bench differs from its drawing.
hidden:
  beam.curvature: 100 /m # a beam that spreads lengthens the focus
  sensor.blur: 4 um
  sensor_offset: [14 um, -9 um]
  pixel_gains: 1 %
  dark_level: 63
  hot_pixels: 6
