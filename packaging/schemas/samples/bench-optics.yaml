devices:
  my_x: {driver: ideal-axis}
  my_y: {driver: ideal-axis}
  my_camera: {driver: ideal-camera, pixels: [8, 8]}
  my_meter: {driver: ideal-meter}
  my_filter: {driver: ideal-filter}
selectors:
  object:
    my_object: {image: image.pgm}
  task:
    my_task: {design: design-free-space.yaml, set: {my_x.position: 0 um, my_y.position: 0 um}}
optics:
  camera: my_camera
  filter: my_filter
  meter: my_meter.power
  layers: [{x: my_x.position}, {y: my_y.position}]
  calibration: {object: my_object}
