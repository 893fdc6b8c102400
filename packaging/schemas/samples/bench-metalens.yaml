devices:
  my_z: {driver: ideal-axis}
  my_camera: {driver: ideal-camera, pixels: [8, 8]}
metalens:
  design: design-metalens.yaml
  camera: my_camera
  wavelength: 550 nm
  focus: {axis: my_z.position, surface: 0 um}
