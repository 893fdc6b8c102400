kind: free-space
input:
  pixels: [20, 20]
  pitch: 1.5 um
  offset: [0 um, 0 um]
  encodes: field
stack:
- {gap: 20000 um, medium: air}
output:
  pixels: [30, 30]
  pitch: 1.2 um
  offset: [0 um, 0 um]
