# The pluggable classifier's bench. For real instruments, drop `virtual` and give each its own port.
virtual: virtual.yaml

devices:
  laser: # a diode at 800 nm; write your own source's commands here
    driver: scpi-source
    port: virtual:laser
    emission: {read: "OUTP?", write: "OUTP {}"}
    power: {read: "SOUR:POW?", write: "SOUR:POW {}", unit: mW, range: [0 mW, 10 mW]}
  polarizer: {driver: thorlabs-k10cr1, port: virtual:polarizer}
  plate: {driver: thorlabs-k10cr1, port: virtual:plate} # the quarter-wave plate
  dmd: # imaged 4 mm before the first layer, where two mirrors make 15 um
    driver: ti-dlpc900
    port: virtual:dmd
    field: {pixels: [28, 28], mirrors: 2}
  shared: {driver: thorlabs-bsc203, stage: NanoMax-300, port: virtual:shared}
  plugin: {driver: thorlabs-bsc203, stage: NanoMax-300, port: virtual:plugin}
  camera: {driver: remote-camera, address: virtual:camera} # behind the objective and the analyser

triggers: # with this wire, the DMD times a sweep of its patterns
  dmd.out2: camera.in

keep_out:
  layers touch: # they are 500 um apart when both stages read alike
    plugin.z - shared.z: {below: -300 um}

selectors:
  task:
    digits:
      design: ../designs/classifier-digits/design.yaml
      operator: Put the digit layer on the second stage
      set: {shared.x: 2 mm, shared.y: 2 mm, shared.z: 2 mm, plugin.x: 2 mm, plugin.y: 2 mm, plugin.z: 2 mm}
    garments:
      design: ../designs/classifier-garments/design.yaml
      operator: Put the garment layer on the second stage
      set: {shared.x: 2 mm, shared.y: 2 mm, shared.z: 2 mm, plugin.x: 2 mm, plugin.y: 2 mm, plugin.z: 2 mm}
  handedness:
    left: {set: {polarizer.angle: 0 deg, plate.angle: 135 deg}}
    right: {set: {polarizer.angle: 0 deg, plate.angle: 45 deg}}
  object:
    target: {set: {dmd.pattern: drawings/target.png}, image: drawings/target.png}

optics:
  camera: camera
  wavelength: 800 nm
  sampling: 1.25 um # five times as fast as the twin's own grid, and within 0.5 % of it
  layers:
    - {x: shared.x, y: shared.y}
    - {x: plugin.x, y: plugin.y, z: plugin.z}
  layer_reach: 20 um
  calibration:
    object: target
    set: {laser.power: 3 mW, laser.emission: on, handedness: left}
    all: [lag, dark, layers, regions]
