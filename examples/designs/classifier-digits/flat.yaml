# The pluggable classifier's geometry, before training. Its first layer is the shared one.
kind: free-space
input: {pixels: [28, 28], pitch: 15 um, encodes: intensity, polarization: 0 deg}
stack:
  - polarizer: {angle: 0 deg}
  - wave_plate: {angle: -45 deg, retardance: 90 deg, at: 800 nm} # makes the light left-handed
  - gap: 4 mm
  - layer: {flat: [100, 100], pitch: 5 um, geometric: {conversion: 90 %}}
  - gap: 500 um
  - layer: {flat: [100, 100], pitch: 5 um, geometric: {conversion: 90 %}}
  - gap: 4 mm
  # The analyser passes left-handed light: that which both layers converted, and that which neither did.
  - wave_plate: {angle: 45 deg, retardance: 90 deg, at: 800 nm}
  - polarizer: {angle: 0 deg}
output: {pixels: [50, 50], pitch: 10 um}
regions:
  size: 50 um
  at:
    0: [-175 um, 0 um]
    1: [-105 um, 0 um]
    2: [-35 um, 0 um]
    3: [35 um, 0 um]
    4: [105 um, 0 um]
    5: [175 um, 0 um]
