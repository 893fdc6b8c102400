kind: free-space
input: {pixels: [28, 28], pitch: 12.852 um, encodes: intensity}
stack:
  - {gap: 500 um}
  - layer: {levels: 'design-layer1.png', pitch: 0.714 um, step: 109.967 nm, material: fused-silica}
  - {gap: 1000 um, medium: fused-silica}
  - layer: {levels: 'design-layer2.png', pitch: 0.714 um, step: 109.967 nm, material: fused-silica}
  - {gap: 1000 um, medium: fused-silica}
  - layer: {levels: 'design-layer3.png', pitch: 0.714 um, step: 109.967 nm, material: fused-silica}
  - {gap: 500 um}
output: {pixels: [28, 28], pitch: 12.852 um}
