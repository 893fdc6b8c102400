kind: free-space
input:
  pixels: [28, 28]
  pitch: 12.852 um
  encodes: intensity
  offset: [2.5 um, -1 um]
stack:
- {gap: 512 um}
- layer: {levels: ../../../../examples/designs/imager/layer1.png, pitch: 714 nm, step: 113 nm, material: fused-silica}
- {gap: 991 um, medium: fused-silica}
- layer:
    levels: ../../../../examples/designs/imager/layer2.png
    pitch: 714 nm
    step: 113 nm
    material: fused-silica
    offset: [1.9 um, -2.3 um]
- {gap: 485 um}
output:
  pixels: [300, 320]
  pitch: 1.12 um
  offset: [-3 um, 4.2 um]
