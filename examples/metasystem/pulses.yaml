name: letters, 30 nm wide pulses
set: {task: letters, shutter.open: on}
sweep:
  - dmd.pattern: {images: ../designs/letters/test}
classify: true
