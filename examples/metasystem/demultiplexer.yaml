# Below 1520 nm this needs an AQ4321A.
name: demultiplexer
set: {task: demultiplexer, dmd.pattern: ../designs/slab-demultiplexer/all-lit.npy, laser.power: 5 mW, laser.emission: on}
sweep:
  - laser.wavelength: {from: 1480 nm, to: 1580 nm, step: 2.5 nm}
classify: true
