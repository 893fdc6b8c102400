set: {my_laser.emission: on}
sweep:
  - my_x.position: {from: 0 um, to: 1 um, points: 2}
measure: [my_meter, my_camera, my_spectrometer]
results:
  my_spot: {spot: my_camera}
  my_region: {sum: my_camera}
  my_band: {sum: my_spectrometer.counts}
