set: {my_laser.emission: on}
sweep:
  - my_x.position: {from: 0 um, to: 1 um, points: 2}
measure: [my_meter, my_camera, my_spectrometer]
fields: {my_field: word}
stable:
  my_meter.power: {within: 1 %, for: 1 s, deadline: 2 s}
results:
  my_spot: {spot: my_camera}
  my_region: {sum: my_camera}
  my_band: {sum: my_spectrometer.counts}
