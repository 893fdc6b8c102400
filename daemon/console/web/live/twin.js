// The capture beside the twin's prediction, both as the daemon reduces them.
import {h, setOptions, tell, whenChanged, write} from '../dom.js';
import {grey, paintPixels} from '../grey.js';
import {call, repeat, sleep} from '../link.js';
import {bench, switchesLight} from '../status.js';
import {quantity} from '../units.js';

// Of the brighter image's peak, as in the report.
const differenceRange = 0.2;
const sceneSelectors = ['object', 'direction', 'device'];

const choicesOf = (selector) => bench.parameters.find(({name}) => name === selector)?.choices ?? [];

/** The calibration object is never scored, and a task's pictures come from plans. */
export const comparesByHand = () => choicesOf('object').length > 1 && choicesOf('task').length === 0;

const sum = (values) => values.reduce((total, value) => total + value, 0);
const most = (values) => values.reduce((peak, value) => Math.max(peak, value), 0);

function paint(canvases, {rows, columns, ...images}) {
  const twin = new Float32Array(images.twin);
  const raw = new Float32Array(images.capture);
  const scale = sum(twin) / sum(raw);
  const capture = raw.map((value) => value * scale);
  const peak = Math.max(most(twin), most(capture));
  const shades = [
    (index) => capture[index] / peak,
    (index) => twin[index] / peak,
    (index) => 0.5 + (capture[index] - twin[index]) / (2 * differenceRange * peak),
  ];
  for (const [which, canvas] of canvases.entries()) {
    paintPixels(canvas, rows, columns, (pixels) => {
      for (let index = 0; index < pixels.length; ++index) pixels[index] = grey(shades[which](index));
    });
  }
}

/** `onScores` hears of each comparison's scores, and of null while there are none. */
export function twinCard(signal, isHeld, onScores) {
  // A selector cannot be read once its stage has been jogged, so the last choice that was seen stands.
  const seen = JSON.parse(sessionStorage.scene ?? '{}');
  const object = setOptions(
    h('select', {'aria-label': 'The object that the twin shows', title: 'Moves nothing'}),
    [['', 'Which object?'], ...choicesOf('object')],
    seen.object,
  );
  const line = h('select', {'aria-label': 'Line', hidden: true});
  const source = h('span.note');
  const canvases = ['Capture', 'Twin', 'Difference'].map((name) => h('canvas', {role: 'img', 'aria-label': name}));
  const notes = canvases.map(() => h('small'));
  const veil = h('p.veil', {hidden: true});
  const showLines = whenChanged((lines) => {
    setOptions(
      line,
      lines.map((suffix) => [suffix, suffix.slice(1).replace(/(?=[a-z]+$)/, ' ')]),
    );
    line.hidden = lines.length < 2;
  });
  const clear = (why) => {
    tell(veil, why);
    shownPoint = '';
    for (const canvas of canvases) canvas.getContext('2d').clearRect(0, 0, canvas.width, canvas.height);
    for (const note of [...notes, source]) write(note, '');
    onScores(null);
  };

  let after = 0;
  let shownPoint = '';
  repeat(
    signal,
    80,
    async () => {
      object.hidden = bench.status?.run > 0 || !comparesByHand();
      if (isHeld()) return sleep(100);
      if (!bench.status?.run && !comparesByHand()) return clear('On this bench the twin shows during runs.');
      if (bench.status?.run === 0 && !bench.status.light_may_be_on && switchesLight()) {
        after = 0;
        return clear('The light is off. With it on, each frame is compared with the twin.');
      }
      const choices = {...seen, object: object.value};
      const values = Object.fromEntries(
        sceneSelectors
          .filter((name) => choicesOf(name).includes(choices[name]))
          .map((name) => [name, {text: choices[name]}]),
      );
      const likeness = await call('Live/Compare', {after, scene: {values}, line: line.value});
      after = likeness.frame;
      if (signal.aborted) return;
      if (likeness.rows === 0) return likeness.run && clear(`Run ${likeness.run} has compared no point yet.`);
      const {scores, run, point} = likeness;
      const key = run ? `${run} ${point} ${likeness.line}` : '';
      if (run && key === shownPoint) return;
      shownPoint = key;
      tell(veil, '');
      showLines(likeness.lines);
      paint(canvases, likeness);
      write(source, run ? `run ${run}, point ${point}` : (choices.direction ?? ''));
      const pcc = (name) => (name in scores ? `PCC ${scores[name].toFixed(3)} with object` : '');
      write(notes[0], pcc('pcc_capture_object'));
      write(notes[1], pcc('pcc_twin_object'));
      const micrometres = (name) => (scores[name] * 1e6).toFixed(1);
      write(notes[2], 'shift_x' in scores ? `shift ${micrometres('shift_x')}, ${micrometres('shift_y')} µm` : '');
      onScores(scores);
    },
    (error) => error && clear(error.message),
  );

  const captions = ['Capture', 'Twin', `Difference, ±${quantity(differenceRange, '1')}`];
  return {
    card: h(
      'section.card.twin',
      h('div.heading', h('h2', 'Against the twin'), source, line, object),
      h(
        'div.trio',
        canvases.map((canvas, index) => h('figure', canvas, h('figcaption', captions[index], notes[index]))),
        veil,
      ),
    ),
    hear({name}, {text}) {
      if (!sceneSelectors.includes(name) || !text || seen[name] === text) return;
      seen[name] = text;
      sessionStorage.scene = JSON.stringify(seen);
      if (name === 'object') object.value = text;
    },
  };
}
