# The shared layer as it was trained on digits, and a second layer that is yet to be trained.
kind: free-space
input: {pixels: [28, 28], pitch: 15 um, encodes: intensity, polarization: 0 deg}
stack:
  - polarizer: {angle: 0 deg}
  - wave_plate: {angle: -45 deg, retardance: 90 deg, at: 800 nm} # makes the light left-handed
  - gap: 4 mm
  - layer: {phase: ../classifier-digits/design-layer1.npy, pitch: 5 um, geometric: {conversion: 90 %}}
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
    t-shirt: [0 um, -175 um]
    trousers: [0 um, -105 um]
    coat: [0 um, -35 um]
    sneaker: [0 um, 35 um]
    bag: [0 um, 105 um]
    boot: [0 um, 175 um]
