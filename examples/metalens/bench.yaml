# A microscope that scans a metalens through its focus. For real instruments, drop `virtual` and give each its own port.
virtual: virtual.yaml

devices:
  laser: {driver: nkt-superk, port: virtual:laser}
  aotf: {driver: nkt-select, port: virtual:laser}
  carriage: {driver: thorlabs-kdc101, stage: Z825, port: virtual:carriage}
  focus: {driver: thorlabs-kdc101, stage: Z825, port: virtual:focus} # it carries the objective and the camera
  camera: {driver: remote-camera, address: virtual:camera}

selectors:
  device:
    in: {set: {carriage.position: 5 mm}}
    out: {set: {carriage.position: 10 mm}}

metalens:
  design: ../designs/metalens/design.yaml
  camera: camera
  wavelength: aotf.wavelength
  focus: {axis: focus.position, surface: 12 mm} # there the lens itself is sharp
