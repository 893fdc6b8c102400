kind: free-space
input: {pixels: [28, 28], pitch: 15 um, encodes: intensity, polarization: 0 deg}
stack:
  - polarizer: {angle: 0 deg}
  - wave_plate: {angle: -45 deg, retardance: 90 deg, at: 800 nm}
  - {gap: 4000 um}
  - layer: {phase: 'design-layer1.npy', pitch: 5 um, geometric: {conversion: 90 %}}
  - {gap: 500 um}
  - layer: {phase: 'design-layer2.npy', pitch: 5 um, geometric: {conversion: 90 %}}
  - {gap: 4000 um}
  - wave_plate: {angle: 45 deg, retardance: 90 deg, at: 800 nm}
  - polarizer: {angle: 0 deg}
output: {pixels: [50, 50], pitch: 10 um}
regions:
  size: 50 um
  at:
    't-shirt': [0 um, -175 um]
    'trousers': [0 um, -105 um]
    'coat': [0 um, -35 um]
    'sneaker': [0 um, 35 um]
    'bag': [0 um, 105 um]
    'boot': [0 um, 175 um]
