kind: free-space
input:
  pixels: [40, 40]
  pitch: 0.3 um
  offset: [0 um, 0 um]
  encodes: field
stack:
- {gap: 12 um, medium: air}
- layer:
    phase: tiny-pitch-layer1.npy
    pitch: 0.4 um
    offset: [0 um, 0 um]
- {gap: 12 um, medium: air}
output:
  pixels: [40, 40]
  pitch: 0.25 um
  offset: [0 um, 0 um]
