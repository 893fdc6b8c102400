devices:
  my_slm: {driver: ideal-projector, pixels: [8, 8], levels: 256}
  my_camera: {driver: ideal-camera, pixels: [8, 8]}
slm:
  modulator: my_slm
  pitch: 8 um
  two_pi: 256
  wavelength: 633 nm
  focal_length: 200 mm
  camera: my_camera
