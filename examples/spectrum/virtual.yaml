# A transmission bench, emulated. Only lightbench-virtual reads this file; see docs/virtual-bench.md.
time_factor: 0.01 # motion and exposure take a hundredth of their real time
seed: 1

instruments:
  laser: {emulate: nkt-superk}
  shutter: {emulate: thorlabs-sc10}
  polarizer: {emulate: thorlabs-k10cr1, homed: true}
  carriage: {emulate: thorlabs-kdc101, stage: Z825, homed: true}

spectrometer:
  pixels: 2048
  wavelengths: [450 nm, 900 nm]
  brightness: 3e7
  beam:
    source: laser
    shutter: shutter
    polarizer: polarizer
    carriage: carriage
    in_beam: 5 mm
    # An array of rods: one resonance along them, and a weaker one across.
    sample:
      axis: 30 deg
      along: {transmission: 92 %, dips: [{at: 720 nm, width: 50 nm, depth: 90 %}]}
      across: {transmission: 88 %, dips: [{at: 560 nm, width: 30 nm, depth: 60 %}]}
