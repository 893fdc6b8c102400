# No ideal device is a tunable laser, so this is refused there, after its keys have been checked.
devices:
  my_x: {driver: ideal-axis}
  my_y: {driver: ideal-axis}
  my_fibre_x: {driver: ideal-axis}
  my_fibre_y: {driver: ideal-axis}
  my_meter: {driver: ideal-meter}
selectors:
  task:
    my_task: {design: design-slab.yaml}
fibre: {axes: [my_fibre_x.position, my_fibre_y.position], meter: my_meter.power, reach: 10 um, spot: 4 um}
chip:
  stage: [my_x.position, my_y.position]
  reference: {}
  ports:
    my_task: {my_a: {fibre: [0 um, 0 um]}, my_b: {fibre: [30 um, 0 um]}}
