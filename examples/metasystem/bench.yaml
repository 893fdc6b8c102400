# The integrated metasystem's bench: see docs/metasystem.md. For real instruments, drop `virtual` and give each its own port.
virtual: virtual.yaml

devices:
  laser: {driver: ando-aq4321, port: virtual:adapter, gpib: 24} # an A: a D does not reach 1490 nm
  shutter: {driver: thorlabs-sc10, port: virtual:shutter} # in front of the pulsed laser
  dmd: # for a DLP650LNIR, use remote-projector
    driver: ti-dlpc900
    port: virtual:dmd
    field: {pixels: [5, 3], layout: [1, 15], mirrors: 14, spacing: 20} # a spot on each coupler
  sample: {driver: thorlabs-bsc203, stage: NanoMax-300, port: virtual:sample}
  fibre: {driver: thorlabs-bsc203, stage: NanoMax-300, port: virtual:fibre}
  meter: {driver: newport-1830r, port: virtual:adapter, gpib: 4}
  camera: {driver: remote-camera, address: virtual:camera} # InGaAs, for alignment only

selectors:
  task: # the structures on the chip, and where the stage brings each under the DMD's image
    letters: {set: {sample.x: 2 mm, sample.y: 1.5 mm}, design: ../designs/slab-letters/design.yaml}
    letters-2: {set: {sample.x: 2 mm, sample.y: 2 mm}, design: ../designs/slab-letters-2/design.yaml}
    demultiplexer: {set: {sample.x: 2 mm, sample.y: 2.5 mm}, design: ../designs/slab-demultiplexer/design.yaml}

fibre:
  axes: [fibre.x, fibre.y]
  meter: meter.power
  reach: 12 um
  spot: 4 um

chip:
  laser: laser
  power: 5 mW # while it is calibrated
  pulses: {gate: shutter.open, wavelength: 1551.6 nm, bandwidth: 30 nm}
  projector: dmd
  camera: camera
  stage: [sample.x, sample.y]
  reference: {stage: [2 mm, 1 mm], fibre: [2 mm, 2 mm]} # a straight waveguide under the middle spot
  ports: # where the fibre finds each, in the design's order
    letters:
      X: {fibre: [1.9 mm, 2 mm]}
      Y: {fibre: [2 mm, 2 mm]}
      Z: {fibre: [2.1 mm, 2 mm]}
    letters-2:
      X-1530: {fibre: [1.925 mm, 2 mm], wavelength: 1530 nm}
      Y-1530: {fibre: [1.955 mm, 2 mm], wavelength: 1530 nm}
      Z-1530: {fibre: [1.985 mm, 2 mm], wavelength: 1530 nm}
      X-1570: {fibre: [2.015 mm, 2 mm], wavelength: 1570 nm}
      Y-1570: {fibre: [2.045 mm, 2 mm], wavelength: 1570 nm}
      Z-1570: {fibre: [2.075 mm, 2 mm], wavelength: 1570 nm}
    demultiplexer:
      short: {fibre: [1.97 mm, 2 mm], wavelength: 1490 nm}
      middle: {fibre: [2 mm, 2 mm], wavelength: 1530 nm}
      long: {fibre: [2.03 mm, 2 mm], wavelength: 1570 nm}
