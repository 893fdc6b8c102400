name: Through the focus, at three wavelengths
set:
  laser.power: 30 %
  laser.emission: on
sweep:
  - aotf.wavelength: [500 nm, 550 nm, 600 nm]
  - focus.position: {from: 12.12 mm, to: 12.184 mm, step: 4 um}
metalens: true
