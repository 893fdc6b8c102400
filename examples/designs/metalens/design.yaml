# A lens of 60 um, with its focus at 150 um for 550 nm. draw_lens.py makes its phases.
kind: free-space
input: {pixels: [1, 1], pitch: 200 um, encodes: intensity}
stack:
  - aperture: {diameter: 60 um}
  - layer: {phase: lens.npy, pitch: 0.6 um}
  - gap: 150 um
output: {pixels: [160, 160], pitch: 3.45 um, objective: {na: 0.4, magnification: 20}}
