# For simulation only: a coupler for each of 784 pixels. The geometry is our own choice.
kind: slab
slab: {core: silicon, thickness: 250 nm, cladding: fused-silica, phases_at: 1550 nm, half_amplitude_at: 28 deg}
input: {pixels: [28, 28], pitch: 1.5 um, waist: 0.5 um, encodes: amplitude}
stack:
  - gap: 1000 um
  - layer: {flat: [1, 1400], pitch: 1 um}
  - gap: 1000 um
  - layer: {flat: [1, 1400], pitch: 1 um}
  - gap: 1000 um
  - layer: {flat: [1, 1400], pitch: 1 um}
  - gap: 1000 um
  - layer: {flat: [1, 1400], pitch: 1 um}
  - gap: 1000 um
output: {pixels: [1, 10], pitch: 20 um, waist: 0.5 um}
