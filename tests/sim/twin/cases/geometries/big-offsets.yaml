kind: free-space
input:
  pixels: [10, 10]
  pitch: 3 um
  offset: [60 um, 0 um]
  encodes: field
stack:
- {gap: 150 um, medium: air}
- layer:
    phase: big-offsets-layer1.npy
    pitch: 1 um
    offset: [0 um, 25 um]
- {gap: 120 um, medium: air}
output:
  pixels: [40, 40]
  pitch: 1 um
  offset: [-60 um, -30 um]
