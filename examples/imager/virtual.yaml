# The imager's bench, emulated. Only lightbench-virtual reads this file; see docs/virtual-bench.md.
time_factor: 0.01 # motion and exposure take a hundredth of their real time
seed: 1

instruments:
  laser: {emulate: nkt-superk} # with its SELECT
  polarizer: {emulate: thorlabs-k10cr1, homed: true}
  slide: {emulate: thorlabs-bsc203, stage: NanoMax-300, homed: true}
  turntable: {emulate: thorlabs-k10cr1, serial: 55000102, homed: true}
  carriage: {emulate: thorlabs-kdc101, stage: Z825, homed: true}
  focus: {emulate: thorlabs-kdc101, stage: Z825, serial: 27000102, homed: true}

camera: {pixels: [384, 384], pitch: 1.12 um, mosaic: RGGB, bits: 12}

light_path:
  source: laser
  filter: laser
  bandwidth: 5 nm
  polarization: 45 deg
  polarizer: polarizer
  slide: slide
  slide_focus: 2 mm
  objects:
    target: {x: 0.5 mm, y: 1 mm, image: objects/target.png}
    one: {x: 1.25 mm, y: 1 mm, image: objects/one.png}
    two: {x: 2 mm, y: 1 mm, image: objects/two.png}
    three: {x: 2.75 mm, y: 1 mm, image: objects/three.png}
    four: {x: 0.5 mm, y: 1.75 mm, image: objects/four.png}
    five: {x: 1.25 mm, y: 1.75 mm, image: objects/five.png}
    six: {x: 2 mm, y: 1.75 mm, image: objects/six.png}
    seven: {x: 2.75 mm, y: 1.75 mm, image: objects/seven.png}
    nine: {x: 0.5 mm, y: 2.5 mm, image: objects/nine.png}
    hook: {x: 1.25 mm, y: 2.5 mm, image: objects/hook.png}
    flag: {x: 2 mm, y: 2.5 mm, image: objects/flag.png}
  design: ../designs/imager/imager.yaml
  turntable: turntable
  carriage: carriage
  in_beam: 5 mm
  diffuser_at: 15 mm
  sensor_stage: focus
  sensor_focus: 12 mm
  monitor: true # a pick-off that reads power and wavelength, served with the camera

# What calibration has to find.
hidden:
  layer_offsets: [[0 um, 0 um], [2.6 um, -2.1 um]]
  layer2.rotation: 0.15 deg
  etch: -4.2 %
  rounding: 80 nm
  gaps: [-11 um, 14 um, 17 um]
  object_offset: [-4.2 um, 3.1 um]
  beam.tilt.x: -0.4 deg
  beam.tilt.y: 0.3 deg
  beam.curvature: 12 /m
  beam.falloff: 2.5 /mm2
  sensor.cover: 300 um
  sensor.blur: 0.4 um
  sensor.background: 5 %
  turned_offset: [1.5 um, 0.8 um]
  sensor_rotation: 0.4 deg
  stage_skew: 0.03 deg
  tuning: 0.6 nm
  pixel_gains: 1 %
  sensor_offset: [3.4 um, -2.1 um]
  dark_level: 63
  polarizer_zero: 1.7 deg
  hot_pixels: 12
  colours:
    R: {peak: 615 nm, width: 95 nm, height: 58 %, floor: 2.5 %}
    G1: {peak: 533 nm, width: 105 nm, height: 68 %, floor: 3 %}
    G2: {peak: 535 nm, width: 105 nm, height: 67 %, floor: 3 %}
    B: {peak: 458 nm, width: 85 nm, height: 60 %, floor: 2 %}
