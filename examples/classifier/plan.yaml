# A first look, which needs no calibration and no operator: six drawings, through whichever layers are in.
name: First look
set:
  handedness: left
  shared.x: 2 mm
  shared.y: 2 mm
  shared.z: 2 mm
  plugin.x: 2 mm
  plugin.y: 2 mm
  plugin.z: 2 mm
  laser.power: 3 mW
  laser.emission: on
  camera.exposure: auto
sweep:
  - dmd.pattern: {images: drawings/digits.tif, count: 6}
measure: [camera]
