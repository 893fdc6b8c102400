kind: slab
slab: {core: silicon, thickness: 250 nm, cladding: fused-silica, phases_at: 1550 nm, half_amplitude_at: 28 deg}
input: {pixels: [28, 28], pitch: 1.5 um, waist: 0.5 um, encodes: amplitude}
stack:
  - {gap: 1000 um}
  - layer: {phase: 'design-layer1.npy', pitch: 1 um}
  - {gap: 1000 um}
  - layer: {phase: 'design-layer2.npy', pitch: 1 um}
  - {gap: 1000 um}
  - layer: {phase: 'design-layer3.npy', pitch: 1 um}
  - {gap: 1000 um}
  - layer: {phase: 'design-layer4.npy', pitch: 1 um}
  - {gap: 1000 um}
output: {pixels: [1, 10], pitch: 20 um, waist: 0.5 um}
