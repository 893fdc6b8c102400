# No ideal axis can fly, so this is refused there, after its keys have been checked.
devices:
  my_x: {driver: ideal-axis}
delay:
  sweep: {my_x.position: {from: 0 um, to: 99 um, points: 100}}
