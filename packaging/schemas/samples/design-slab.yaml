kind: slab
slab: {core: silicon, thickness: 250 nm, cladding: fused-silica, phases_at: 1550 nm, half_amplitude_at: 28 deg}
input: {pixels: [1, 2], pitch: 10 um, waist: 2 um, encodes: intensity}
stack: [gap: 100 um, layer: {flat: [1, 40], pitch: 1 um}, gap: 100 um]
output: {pixels: [1, 2], pitch: 30 um, waist: 1.3 um}
