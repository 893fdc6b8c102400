kind: free-space
input:
  pixels: [10, 10]
  pitch: 4 um
  offset: [0 um, 0 um]
  encodes: field
stack:
- layer:
    phase: touching-planes-layer0.npy
    pitch: 2.5 um
    offset: [1 um, 0.3 um]
- {gap: 80 um, medium: air}
- layer:
    phase: touching-planes-layer2.npy
    pitch: 2 um
    offset: [0 um, 0 um]
- layer:
    phase: touching-planes-layer3.npy
    pitch: 2.7 um
    offset: [0 um, 0 um]
- {gap: 70 um, medium: air}
output:
  pixels: [40, 40]
  pitch: 1.5 um
  offset: [0 um, 0 um]
