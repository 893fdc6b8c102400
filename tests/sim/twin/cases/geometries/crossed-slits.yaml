kind: free-space
input:
  pixels: [2, 150]
  pitch: 1 um
  offset: [0 um, 0 um]
  encodes: field
stack:
- {gap: 60 um, medium: air}
- layer:
    phase: crossed-slits-layer1.npy
    pitch: 1 um
    offset: [0 um, 0 um]
- {gap: 90 um, medium: air}
output:
  pixels: [5, 120]
  pitch: 1 um
  offset: [0 um, 0 um]
