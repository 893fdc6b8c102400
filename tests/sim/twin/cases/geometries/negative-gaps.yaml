kind: free-space
input:
  pixels: [20, 30]
  pitch: 2 um
  offset: [0 um, 0 um]
  encodes: field
stack:
- {gap: -80 um, medium: air}
- layer:
    phase: negative-gaps-layer1.npy
    pitch: 1.5 um
    offset: [0 um, 0 um]
- {gap: 60 um, medium: air}
output:
  pixels: [50, 40]
  pitch: 1 um
  offset: [0 um, 0 um]
