import {deviceCards} from '../devices.js';
import {empty, h, setOptions} from '../dom.js';
import {call, repeat, sleep} from '../link.js';
import {cameraCards} from '../live/camera.js';
import {gaugeCard} from '../live/gauge.js';
import {comparesByHand, twinCard} from '../live/twin.js';
import {automatic} from '../parameter.js';
import {bench} from '../status.js';
import {steady} from '../units.js';
import {noBench} from './bench.js';

const scoreSources = [
  {name: 'pcc_capture_twin', label: 'PCC with the twin', text: (pcc) => pcc.toFixed(3)},
  {name: 'pcc_capture_object', label: 'PCC with the object', text: (pcc) => pcc.toFixed(3)},
];
const countSources = [
  {name: 'mean', label: 'Mean counts', text: (counts) => counts.toFixed(1)},
  {name: 'peak', label: 'Peak counts', text: (counts) => counts.toFixed(0)},
];
const sourceIn = (unit, name, label = name) => ({name, label, unit, text: (value) => steady(value, unit)});
const sourcesOf = ({float_unit: unit}) =>
  unit === undefined ? countSources : [sourceIn(unit, 'mean', 'Mean'), sourceIn(unit, 'peak', 'Peak')];

const ofKind = (kind) => bench.devices.filter(({kinds}) => kinds.includes(kind));

function cameraChooser(cameras, chosen) {
  if (cameras.length < 2) return null;
  const chooser = setOptions(
    h('select', {'aria-label': 'Camera'}),
    cameras.map(({name}) => name),
    chosen.name,
  );
  chooser.onchange = () => {
    sessionStorage.camera = chooser.value;
    dispatchEvent(new HashChangeEvent('hashchange'));
  };
  return chooser;
}

export function livePage(signal) {
  if (!bench.present) return noBench();
  const cameras = ofKind('camera');
  const channels = ofKind('meter').flatMap((meter) => meter.channels);
  const readings = bench.parameters.filter(({name}) => channels.includes(name));
  const meters = readings.map(({name}) => name);
  if (cameras.length + meters.length === 0) {
    return empty(
      'There is nothing to watch',
      'This bench has no camera and no meter. Its devices are under ',
      h('a', {href: '#/bench'}, 'Bench'),
      '.',
    );
  }
  const named = (wanted) => cameras.find(({name}) => name === wanted);
  const camera = named(sessionStorage.camera) ?? named(bench.optics.camera) ?? cameras[0];
  const compares = camera && camera.name === bench.optics.camera;

  const frameSources = camera ? sourcesOf(camera) : [];
  const gauge = gaugeCard(signal, [
    ...(compares && comparesByHand() ? scoreSources : []),
    ...frameSources,
    ...(compares && !comparesByHand() ? scoreSources.slice(0, 1) : []),
    ...readings.map(({name, unit}) => sourceIn(unit, name)),
  ]);
  const view =
    camera &&
    cameraCards(signal, camera, cameraChooser(cameras, camera), (picture) => {
      // Counts at another exposure are no mark to beat. The trend stays, since an automatic one changes at every frame.
      const exposure = `${camera.name}.exposure`;
      if (automatic.get(exposure) !== picture.exposure && frameSources.some(({name}) => name === gauge.chosen()))
        gauge.forgetHighest();
      automatic.set(exposure, picture.exposure);
      for (const {name} of frameSources) gauge.offer(name, picture[name]);
    });
  const twin =
    compares &&
    twinCard(signal, view.isHeld, (scores) => {
      for (const {name} of scoreSources) gauge.offer(name, scores?.[name] ?? NaN);
    });
  const [reason, cards] = deviceCards(signal, {
    onValue(parameter, value) {
      if (twin) twin.hear(parameter, value);
      if (meters.includes(parameter.name)) gauge.offer(parameter.name, value.number ?? NaN);
    },
  });
  // A hand on a knob needs more readings than the device's card takes.
  repeat(signal, 50, async () => {
    const parameter = gauge.chosen();
    if (!meters.includes(parameter) || bench.status?.run !== 0) return sleep(200);
    gauge.offer(parameter, (await call('Bench/Get', {parameter})).number);
  });

  const layout = !camera ? 'meter-only' : compares ? 'with-twin' : 'camera-only';
  return h(
    'div.live',
    h(`div.views.${layout}`, view?.card, twin?.card, gauge.card, view?.graphs),
    h('aside', {'aria-label': 'Devices'}, reason, cards),
  );
}
