# The rows are the paper's. The couplers, the ports and the outer gaps are our own choice.
kind: slab
slab: {core: silicon, thickness: 250 nm, cladding: fused-silica, phases_at: 1550 nm, half_amplitude_at: 28 deg}
input: {pixels: [5, 3], pitch: 10 um, waist: 1.5 um, encodes: intensity}
stack:
  - gap: 500 um
  - layer: {flat: [1, 600], pitch: 1 um}
  - gap: 100 um
  - layer: {flat: [1, 600], pitch: 1 um}
  - gap: 500 um
output: {pixels: [1, 6], pitch: 30 um, waist: 1 um}
