input: {pixels: [2, 2], pitch: 10 um, encodes: intensity, polarization: left}
stack:
  - gap: 100 um
  - layer: {flat: [2, 2], pitch: 5 um}
  - gap: 100 um
  - layer: {flat: [2, 2], pitch: 5 um, step: 100 nm, material: fused-silica}
  - gap: 100 um
output: {pixels: [8, 8], pitch: 10 um}
regions: {size: 10 um, at: {my_a: [-20 um, 0 um], my_b: [20 um, 0 um]}}
