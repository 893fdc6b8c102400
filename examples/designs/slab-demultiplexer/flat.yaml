# The inner gaps and the ports' pitch are the paper's. The couplers, the modes, the outer gaps and the rows' width are our own choice.
kind: slab
slab: {core: silicon, thickness: 250 nm, cladding: fused-silica, phases_at: 1550 nm, half_amplitude_at: 28 deg}
input: {pixels: [5, 3], pitch: 10 um, waist: 0.7 um, encodes: intensity}
stack:
  - gap: 300 um
  - layer: {flat: [1, 450], pitch: 1 um}
  - gap: 100 um
  - layer: {flat: [1, 450], pitch: 1 um}
  - gap: 100 um
  - layer: {flat: [1, 450], pitch: 1 um}
  - gap: 300 um
output: {pixels: [1, 3], pitch: 30 um, waist: 0.7 um}
