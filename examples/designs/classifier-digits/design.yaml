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
    '0': [-175 um, 0 um]
    '1': [-105 um, 0 um]
    '2': [-35 um, 0 um]
    '3': [35 um, 0 um]
    '4': [105 um, 0 um]
    '5': [175 um, 0 um]
