# White light through a polarizer and a sample, into a spectrometer.
# For real instruments, drop `virtual`, give each its own port, and serve the spectrometer from Python.
virtual: virtual.yaml

devices:
  laser: {driver: nkt-superk, port: virtual:laser}
  shutter: {driver: thorlabs-sc10, port: virtual:shutter, follows: laser}
  polarizer: {driver: thorlabs-k10cr1, port: virtual:polarizer}
  carriage: {driver: thorlabs-kdc101, stage: Z825, port: virtual:carriage}
  spec: {driver: remote-spectrometer, address: virtual:spectrometer}

selectors:
  sample:
    in: {set: {carriage.position: 5 mm}}
    out: {set: {carriage.position: 10 mm}}
