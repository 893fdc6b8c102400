devices:
  my_meter: {driver: ideal-meter}
hooks:
  - {command: ["true"], when: [ended]}
log: {my_meter.power: 30 s}
