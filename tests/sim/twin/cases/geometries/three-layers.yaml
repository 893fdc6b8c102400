kind: free-space
input:
  pixels: [20, 20]
  pitch: 2 um
  offset: [0 um, 0 um]
  encodes: field
stack:
- {gap: 100 um, medium: fused-silica}
- layer:
    phase: three-layers-layer1.npy
    pitch: 1 um
    offset: [0 um, 0 um]
- {gap: 50 um, medium: fused-silica}
- layer:
    phase: three-layers-layer3.npy
    pitch: 1 um
    offset: [0 um, 0 um]
- {gap: 40 um, medium: air}
- layer:
    phase: three-layers-layer5.npy
    pitch: 1 um
    offset: [0 um, 0 um]
- {gap: 300 um, medium: air}
output:
  pixels: [40, 40]
  pitch: 3 um
  offset: [0 um, 0 um]
