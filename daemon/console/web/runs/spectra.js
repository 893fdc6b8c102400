// The spectra or traces of one run, or of two together: the newest, or all of them against a setting.
import {h, labelled, setOptions, whenChanged, write} from '../dom.js';
import {call} from '../link.js';
import {count, counted} from '../units.js';
import {Columns} from './columns.js';
import {Figure} from './figure.js';
import {choicesOf, keyOf, pointNumber} from './plot.js';

const mostCurves = 6;
const mostMapRows = 200;
const mostMapValues = 500;
const mostCurveValues = 8192;
// A map takes longer to draw than a run takes to change it.
const mapInterval = 1000;

/** The rows to draw: the newest that has an array, or else the newest at each of some evenly spread settings. */
function chosenRows([hasArray, , setting], all) {
  if (!all) return [hasArray.values.lastIndexOf(1)].filter((row) => row >= 0);
  const newestAt = new Map();
  hasArray.values.forEach((has, row) => {
    if (has === 1 && !Number.isNaN(setting.values[row])) newestAt.set(setting.values[row], row);
  });
  const step = Math.ceil(newestAt.size / mostMapRows);
  return [...Float64Array.from(newestAt.keys()).sort()]
    .filter((_, place) => place % step === 0)
    .map((level) => newestAt.get(level));
}

/** With a row for each value of each array, as a figure takes them. */
async function unrolled({run, columns: [, points, setting]}, name, rows) {
  const {bin, numbers} = await call('Console/SampleArrays', {
    run,
    name,
    points: rows.map((row) => points.values[row]),
    most_values: rows.length > mostCurves ? mostMapValues : mostCurveValues,
  });
  const all = new Float64Array(numbers);
  const size = all.length / (rows.length + 1);
  const values = all.subarray(size);
  const columns = [
    {labels: new Map(), values},
    {labels: new Map(), values: values.map((_, place) => all[place % size])},
    {labels: setting.labels, values: values.map((_, place) => setting.values[rows[Math.floor(place / size)]])},
  ];
  return {run, bin, columns, points: rows.map((row) => points.values[row])};
}

export function spectraCard(signal) {
  const figure = new Figure(signal);
  const selects = {array: h('select'), by: h('select')};
  const amount = h('span');
  const touched = new Set();
  let choices;
  let sets = [];
  let loaded = '';
  let drawnAt = -Infinity;
  for (const select of Object.values(selects)) select.onchange = () => touched.add(select);

  const offer = whenChanged((outlines, isRunning) => {
    choices = choicesOf(outlines);
    choices.by = [...new Set([choices.x[0], pointNumber, ...choices.by])];
    const kept = (select, usual) => (touched.has(select) ? select.value : usual);
    const arrays = choices.arrays.map((each) => [keyOf(each), each.name]);
    const settings = choices.by.map((each) => [keyOf(each), `for each ${each.name}`]);
    setOptions(selects.array, arrays, kept(selects.array, ''));
    setOptions(selects.by, [['', 'the newest'], ...settings], kept(selects.by, isRunning ? '' : settings[0][0]));
  });

  async function update(runs, outlines) {
    const isRunning = runs.some(({status}) => status === 'running');
    offer(
      outlines.map(({columns, sweep}) => ({columns, sweep})),
      isRunning,
    );
    card.hidden = choices.arrays.length === 0;
    if (card.hidden) return;
    const array = choices.arrays.find((each) => keyOf(each) === selects.array.value);
    const by = choices.by.find((each) => keyOf(each) === selects.by.value);
    const wanted = [array, pointNumber, by ?? pointNumber];
    const key = `${selects.array.value} ${selects.by.value}`;
    if (loaded !== key) {
      sets = runs.flatMap(({run}, index) => {
        const {columns, sweep} = outlines[index];
        return columns.some(({name, axis}) => axis && name === array.name) ? [new Columns(run, sweep, wanted)] : [];
      });
      figure.zoom = null;
    } else if (by && performance.now() < drawnAt + mapInterval) {
      return;
    }
    // A failure has it all read again.
    loaded = '';
    const grown = await Promise.all(sets.map((set) => set.extend(runs.find(({run}) => run === set.run).points)));
    if (grown.includes(true)) await draw(array, by);
    loaded = key;
  }

  async function draw(array, by) {
    const drawn = await Promise.all(sets.map((set) => unrolled(set, array.name, chosenRows(set.columns, by))));
    if (signal.aborted) return;
    figure.draw([array, array.axis, ...(by ? [by] : [])], drawn);
    drawnAt = performance.now();
    const points = drawn.flatMap((set) => set.points);
    const bin = Math.max(...drawn.map((set) => set.bin));
    const which = by
      ? `${counted(points.length, 'point')}, ${by === pointNumber ? 'evenly spread' : `the newest at each ${by.name}`}`
      : `Point ${points.map(count).join(' and ')}`;
    card.dataset.points = points.join();
    write(amount, points.length === 0 ? 'None yet.' : `${which}${bin > 1 ? `, with ${bin} neighbours averaged` : ''}.`);
  }

  const card = h(
    'section.card.spectra',
    {hidden: true},
    h('div.fields', labelled('Plot', selects.array), labelled('showing', selects.by)),
    h('div.stage', figure.element),
    h('p.note.caption', amount, figure.caption, figure.unzoom),
  );
  return {card, update};
}
