kind: free-space
input:
  pixels: [1, 1]
  pitch: 0.4 um
  offset: [0 um, 0 um]
  encodes: field
stack:
- {gap: 100 um, medium: air}
- layer:
    phase: point-to-point-layer1.npy
    pitch: 1.5 um
    offset: [0 um, 0 um]
- {gap: 100 um, medium: air}
output:
  pixels: [10, 10]
  pitch: 0.5 um
  offset: [0 um, 0 um]
