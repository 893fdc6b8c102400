# T is each spectrum over the latest one with the sample out, both less the dark.
name: Transmission against polarizer angle
set:
  laser.power: 30 %
  laser.emission: on
  spec.exposure: 10 ms
  sample: in
sweep:
  - polarizer.angle: {from: 0 deg, to: 180 deg, step: 10 deg}
measure: [spec]
average: 4
dark: {every: 10}
reference: {every: 1, set: {sample: out}} # at each angle, since a real source is partly polarized
results:
  T: {normalize: spec.counts}
