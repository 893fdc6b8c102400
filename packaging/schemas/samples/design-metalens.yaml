input: {pixels: [1, 1], pitch: 100 um, encodes: intensity}
stack:
  - aperture: {diameter: 50 um}
  - lens: {focal_length: 1 mm}
  - gap: 1 mm
output: {pixels: [8, 8], pitch: 10 um, objective: {na: 0.5, magnification: 10}}
