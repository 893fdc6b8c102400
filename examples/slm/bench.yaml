# A phase SLM, a lens, and a camera in its focal plane. For real instruments, drop `virtual`, and see docs/slm.md.
virtual: virtual.yaml

devices:
  laser: {driver: nkt-superk, port: virtual:laser}
  aotf: {driver: nkt-select, port: virtual:laser}
  slm: {driver: remote-projector, address: virtual:slm}
  camera: {driver: remote-camera, address: virtual:camera}

slm:
  modulator: slm
  pitch: 8 um
  two_pi: 256 # the levels in one wave, as the data sheet has it
  wavelength: 633 nm
  focal_length: 40 mm
  camera: camera
  set: {laser.power: 30 %, laser.emission: on, aotf.wavelength: 633 nm}
