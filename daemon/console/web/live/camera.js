// The camera's card, and the loop that feeds it.
import {h, isTyping, labelled, setOptions, tell, write} from '../dom.js';
import {call, repeat, sleep} from '../link.js';
import {count, duration, quantity, rounded} from '../units.js';
import {histogram, levelValue, profiles} from './graphs.js';
import {Viewer} from './viewer.js';

const shortestFrameTime = 1000 / 30;
const graphInterval = 200;

function figure(label) {
  const value = h('b', '–');
  return {value, element: h('span.figure', h('small', label), value)};
}

/** So that an old image is never taken for a live one. */
function whyStill(seconds, run) {
  if (!run) return seconds < 0.9 ? '' : 'Exposing…';
  if (seconds === Infinity) return `Run ${run} has the bench, and has taken no frame with this camera`;
  return seconds < 5 ? '' : `Run ${run} has the bench. This image is ${duration(seconds)} old`;
}

/** `onPicture` hears of each frame. `chooser` stands in the heading. */
export function cameraCards(signal, camera, chooser, onPicture) {
  const figures = Object.fromEntries(
    ['exposure', 'peak', 'clipped', 'shown', 'cross', 'rate'].map((name) => [name, figure(name)]),
  );
  const veil = h('p.veil', {hidden: true});
  const graphs = [histogram(signal), profiles(signal)];
  const zoomText = h('button', {title: 'Fit (0)', onclick: () => viewer.zoomBy(0)}, '1×');
  let arrivals = [];
  let graphedAt = 0;
  let held = false;

  function describe() {
    write(zoomText, `${rounded(viewer.zoom, 2)}×`);
    write(figures.cross.value, `${Math.floor(viewer.cross.x)}, ${Math.floor(viewer.cross.y)}`);
    const {picture} = viewer;
    if (!picture || performance.now() - graphedAt < graphInterval) return;
    graphedAt = performance.now();
    for (const graph of graphs) graph.show(picture, viewer.cross);
    write(figures.exposure.value, quantity(picture.exposure, 's', 3));
    const {floats, peak} = picture;
    write(figures.peak.value, floats ? quantity(peak, floats.unit) : `${peak} of ${picture.full_scale}`);
    const clipped = Math.round(picture.clipped_share * camera.rows * camera.columns);
    write(figures.clipped.value, clipped > 0 ? `▨ ${count(clipped)} px` : 'none');
    figures.clipped.element.classList.toggle('warns', clipped > 0);
    write(
      figures.shown.value,
      viewer.range.map(floats ? (level) => quantity(levelValue(level, floats), floats.unit, 3) : String).join(' to '),
    );
    const rate = ((arrivals.length - 1) * 1000) / (arrivals.at(-1) - arrivals[0]);
    write(figures.rate.value, picture.run ? `from run ${picture.run}` : rate > 0 ? `${rounded(rate, 2)} fps` : '–');
  }
  let describeAgain;
  const viewer = new Viewer(signal, camera, () => {
    describe();
    clearTimeout(describeAgain);
    describeAgain = setTimeout(() => signal.aborted || describe(), graphInterval);
  });

  const contrast = setOptions(h('select', {'aria-label': 'Contrast'}), [
    ['auto', 'auto'],
    ['log', 'log'],
    ['full', 'full'],
  ]);
  contrast.onchange = () => {
    viewer.contrast = contrast.value;
    if (viewer.picture) viewer.show(viewer.picture);
    viewer.changed();
  };
  const hold = h('button', {'aria-pressed': false, title: 'Keep this image, and rest the camera'}, 'Hold');
  hold.onclick = () => {
    hold.ariaPressed = held = !held;
    tell(veil, held ? 'Held: this image is not live' : '');
  };
  const keys = {
    '+': () => viewer.zoomBy(2),
    '=': () => viewer.zoomBy(2),
    '-': () => viewer.zoomBy(0.5),
    0: () => viewer.zoomBy(0),
    p: () => viewer.crossToPeak(),
  };
  addEventListener('keydown', (event) => isTyping(event) || keys[event.key.toLowerCase()]?.(), {signal});

  function show(picture) {
    arrivals = [...arrivals.slice(-30), performance.now()];
    viewer.show({...picture, levels: new Uint16Array(picture.levels), clipped: new Uint8Array(picture.clipped)});
    viewer.canvas.dataset.frame = picture.frame;
    viewer.changed();
    onPicture(picture);
  }

  // The next frame is asked for before this one is drawn, so that the daemon and the page work side by side.
  let coming = null;
  let askedAt = 0;
  const ask = (after) => {
    askedAt = performance.now();
    coming = call('Live/View', {camera: camera.name, after, ...viewer.region()});
    coming.catch(() => {});
  };
  repeat(
    signal,
    0,
    async () => {
      if (held) return sleep(100);
      if (!coming || performance.now() - askedAt > 2000) ask(0);
      const picture = await coming.finally(() => (coming = null));
      const early = askedAt + shortestFrameTime - performance.now();
      if (early > 0) await sleep(early);
      if (signal.aborted || held) return;
      ask(picture.frame);
      if (picture.rows > 0) show(picture);
      tell(veil, whyStill((performance.now() - (arrivals.at(-1) ?? -Infinity)) / 1000, picture.run));
    },
    (error) => error && tell(veil, error.message),
  );

  const card = h(
    'section.card.camera',
    h(
      'div.heading',
      h('h2', chooser ?? camera.name),
      labelled('Contrast', contrast),
      h(
        'div.segments',
        h('button', {'aria-label': 'Zoom out', onclick: keys['-']}, '−'),
        zoomText,
        h('button', {'aria-label': 'Zoom in', onclick: keys['+']}, '+'),
      ),
      h('button', {title: 'Put the cross on the peak (P)', onclick: keys.p}, 'Peak'),
      hold,
    ),
    h('div.stage', viewer.canvas, veil),
    h(
      'div.figures',
      Object.values(figures).map(({element}) => element),
    ),
  );
  return {card, graphs: graphs.map(({element}) => element), isHeld: () => held};
}
