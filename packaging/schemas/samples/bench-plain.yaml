devices:
  my_x: {driver: ideal-axis, limits: {position: {min: -1 mm}}}
  my_meter: {driver: ideal-meter}
  my_camera: {driver: ideal-camera, pixels: [8, 8]}
  my_spectrometer: {driver: ideal-spectrometer, pixels: 8}
  my_laser: {driver: ideal-source}
  my_dmd: {driver: ideal-projector, pixels: [8, 8], field: {pixels: [2, 2], mirrors: 1}}
selectors:
  my_selector:
    my_choice: {grid: {my_x.position: {from: 0 um, step: 1 um, points: 2}}}
keep_out:
  my_zone: {my_x.position: {above: 1 mm}}
