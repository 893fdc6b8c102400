# The metasystem's bench, emulated. Only lightbench-virtual reads this file; see docs/virtual-bench.md.
time_factor: 0.01 # motion and exposure take a hundredth of their real time
seed: 1

instruments:
  adapter: {emulate: prologix}
  laser: {emulate: ando-aq4321, model: A, behind: adapter, gpib: 24}
  meter: {emulate: newport-1830r, behind: adapter, gpib: 4}
  shutter: {emulate: thorlabs-sc10}
  dmd: {emulate: ti-dlpc900}
  sample: {emulate: thorlabs-bsc203, stage: NanoMax-300, homed: true}
  fibre: {emulate: thorlabs-bsc203, stage: NanoMax-300, serial: 70000102, homed: true}

camera: {pixels: [512, 640], pitch: 25 um, mosaic: mono, bits: 12}

chip:
  laser: laser
  pulses: {shutter: shutter, wavelength: 1551.6 nm, bandwidth: 30 nm}
  projector: dmd
  stage: sample
  fibre: fibre
  fibre_origin: [2 mm, 2 mm]
  meter: meter
  structures:
    letters: {at: [2 mm, 1.5 mm], design: ../designs/slab-letters/design.yaml}
    letters-2: {at: [2 mm, 2 mm], design: ../designs/slab-letters-2/design.yaml}
    demultiplexer: {at: [2 mm, 2.5 mm], design: ../designs/slab-demultiplexer/design.yaml}
    reference: {at: [2 mm, 1 mm]}

hidden:
  # What calibration has to find.
  chip_offset: [3.1 um, -2.4 um]
  chip_rotation: 0.4 deg
  fibre_offset: [-1.3 um, 4.6 um]
  port_gains: 12 %
  port_losses: {letters: [45 %, 0 %, 0 %]} # dust on one grating
  coupler_peak: 6 nm
  meter_offset: 30 pW
  # What the designs have to bear.
  cell_phases: 45 deg # the whole range that the paper trains for
  thickness: 1.2 nm
  coupler_gains: 10 %
  coupler_phases: 10 deg
  mirror_leak: 0.1 %
  drift: 1 %
  meter_noise: 0.5 %
  pixel_gains: 2 %
  hot_pixels: 30
