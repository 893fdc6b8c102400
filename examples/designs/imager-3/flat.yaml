# The paper's geometry with three layers, before training.
kind: free-space
input: {pixels: [28, 28], pitch: 12.852 um, encodes: intensity}
stack:
  - gap: 500 um
  - layer: {flat: [512, 512], pitch: 714 nm, step: 109.967 nm, material: fused-silica}
  - {gap: 1000 um, medium: fused-silica}
  - layer: {flat: [512, 512], pitch: 714 nm, step: 109.967 nm, material: fused-silica}
  - {gap: 1000 um, medium: fused-silica}
  - layer: {flat: [512, 512], pitch: 714 nm, step: 109.967 nm, material: fused-silica}
  - gap: 500 um
output: {pixels: [28, 28], pitch: 12.852 um}
