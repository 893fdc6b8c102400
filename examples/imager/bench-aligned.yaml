# The demo's bench: its device is aligned, so it needs no fit. bench.yaml has one that does.
virtual: virtual-aligned.yaml

devices:
  laser: {driver: nkt-superk, port: virtual:laser}
  aotf: {driver: nkt-select, port: virtual:laser}
  polarizer: {driver: thorlabs-k10cr1, port: virtual:polarizer}
  slide: {driver: thorlabs-bsc203, stage: NanoMax-300, port: virtual:slide}
  turntable: {driver: thorlabs-k10cr1, port: virtual:turntable}
  carriage: {driver: thorlabs-kdc101, stage: Z825, port: virtual:carriage}
  camera: {driver: remote-camera, address: virtual:camera}

selectors:
  object:
    target: {set: {slide.x: 0.5 mm, slide.y: 1 mm, slide.z: 2 mm}, image: objects/target.png}
    one: {set: {slide.x: 1.25 mm, slide.y: 1 mm, slide.z: 2 mm}, image: objects/one.png}
    two: {set: {slide.x: 2 mm, slide.y: 1 mm, slide.z: 2 mm}, image: objects/two.png}
    three: {set: {slide.x: 2.75 mm, slide.y: 1 mm, slide.z: 2 mm}, image: objects/three.png}
    four: {set: {slide.x: 0.5 mm, slide.y: 1.75 mm, slide.z: 2 mm}, image: objects/four.png}
    five: {set: {slide.x: 1.25 mm, slide.y: 1.75 mm, slide.z: 2 mm}, image: objects/five.png}
    six: {set: {slide.x: 2 mm, slide.y: 1.75 mm, slide.z: 2 mm}, image: objects/six.png}
    seven: {set: {slide.x: 2.75 mm, slide.y: 1.75 mm, slide.z: 2 mm}, image: objects/seven.png}
    nine: {set: {slide.x: 0.5 mm, slide.y: 2.5 mm, slide.z: 2 mm}, image: objects/nine.png}
    hook: {set: {slide.x: 1.25 mm, slide.y: 2.5 mm, slide.z: 2 mm}, image: objects/hook.png}
    flag: {set: {slide.x: 2 mm, slide.y: 2.5 mm, slide.z: 2 mm}, image: objects/flag.png}
  direction:
    forward: {set: {turntable.angle: 0 deg}}
    backward: {set: {turntable.angle: 180 deg}}
  device:
    in: {set: {carriage.position: 5 mm}}
    out: {set: {carriage.position: 10 mm}}

optics:
  design: ../designs/imager/imager.yaml
  camera: camera
  filter: aotf
  bandwidth: 5 nm
  primaries: [627.5 nm, 525 nm, 467.5 nm]
  calibration:
    all: [dark, colour, registration]
    object: target
    wavelengths: [627.5 nm, 600 nm, 575 nm, 550 nm, 525 nm, 510 nm, 490 nm, 467.5 nm]
    set: {laser.power: 30 %, laser.emission: on, polarizer.angle: 45 deg}
