// The plot of one run, or of two together: what to plot against what, and keeping it up to date.
import {h, labelled, setOptions, tell, whenChanged, write} from '../dom.js';
import {counted} from '../units.js';
import {Columns} from './columns.js';
import {Figure} from './figure.js';
import {levelsOf} from './reduce.js';

export const pointNumber = {name: 'point', role: 'point', unit: ''};
export const keyOf = ({role, name}) => `${role} ${name}`;

/** What the runs' outlines offer, with the likeliest choice first. */
export function choicesOf(outlines) {
  const all = [...new Map(outlines.flatMap(({columns}) => columns).map((column) => [keyOf(column), column])).values()];
  const asked = all.filter(({role}) => role === 'asked');
  const results = all.filter(({role, axis}) => role === 'result' && !axis);
  // Every camera gets a few levels, which nobody asked for.
  const isLevel = (name) => results.some((result) => result.name === `${name.split('.')[0]}.exposure`);
  const rank = ({name, derived}) => {
    if (!outlines.every(({columns}) => columns.some((column) => column.name === name))) return 7;
    if (asked.some((setting) => setting.name === name)) return 6;
    if (/^pcc_capture_(object|twin)(@|$)|^margin$/.test(name)) return 0;
    if (/\.(exposure|clipped)$|_error$|^direction$/.test(name)) return 5;
    // A spot's width says more about a scan than its place.
    if (derived && !isLevel(name)) return /\.[xy]$/.test(name) ? 2 : 1;
    return /\.(rate|power)$/.test(name) ? 3 : 4;
  };
  const swept = outlines[0].sweep
    // A repeat has no names.
    .filter(({size, names}) => size > 1 && names.length > 0)
    .reverse()
    .flatMap(({names}) => {
      // The device is out only for references, which are not plotted.
      const name = names.find((each) => each !== 'device') ?? names[0];
      // A data set's pictures have names that are too many for an axis.
      return name.endsWith('.pattern') ? [pointNumber] : asked.filter((setting) => setting.name === name);
    });
  const settings = [...new Set([...swept, ...asked])].filter((setting) => setting !== pointNumber);
  const time = all.filter(({name, role}) => name === 'time' && role === 'about');
  return {
    y: results.sort((a, b) => rank(a) - rank(b)),
    x: [...new Set([...swept, pointNumber, ...time, ...settings, ...results])],
    by: settings,
    usualBy: swept[1],
    arrays: all.filter(({axis}) => axis).sort((a, b) => b.derived - a.derived),
  };
}

/** Whether y has at most one value for each pass of x. */
function isSparse([y, x]) {
  const count = y.values.reduce((sofar, value) => sofar + !Number.isNaN(value), 0);
  const pass = levelsOf(x.values, 1000)?.length ?? 1000;
  return pass > 1 && count * pass <= y.values.length && y.values.length > pass;
}

export function plotCard(signal) {
  const figure = new Figure(signal);
  const selects = {y: h('select'), x: h('select'), by: h('select')};
  const amount = h('span');
  const veil = h('p.veil', 'No points yet');
  const touched = new Set();
  let choices;
  let sets = [];
  let loaded = '';
  for (const select of Object.values(selects)) select.onchange = () => touched.add(select);

  const offer = whenChanged((outlines) => {
    choices = choicesOf(outlines);
    const isAsked = (name) => choices.by.some((setting) => setting.name === name);
    const option = (each) => [
      keyOf(each),
      each.role === 'result' && isAsked(each.name) ? `${each.name}, read back` : each.name,
    ];
    const kept = (select, usual) => (touched.has(select) ? select.value : usual ? keyOf(usual) : '');
    setOptions(selects.y, choices.y.map(option), kept(selects.y));
    setOptions(selects.x, choices.x.map(option), kept(selects.x));
    setOptions(selects.by, [['', 'nothing'], ...choices.by.map(option)], kept(selects.by, choices.usualBy));
  });

  /** Time counts from each run's first point, so that two runs can be laid over each other. */
  function columnsOf(set, variables) {
    return set.columns.map((column, index) =>
      variables[index].role === 'about'
        ? {labels: column.labels, values: column.values.map((time) => time - column.values[0])}
        : column,
    );
  }

  async function update(runs, outlines) {
    offer(outlines.map(({columns, sweep}) => ({columns, sweep})));
    const variables = ['y', 'x', 'by']
      .map((name) => choices[name].find((each) => keyOf(each) === selects[name].value))
      .filter(Boolean);
    card.hidden = choices.y.length === 0 && choices.arrays.length > 0;
    if (choices.y.length === 0) return;
    if (loaded !== variables.map(keyOf).join()) {
      loaded = variables.map(keyOf).join();
      sets = runs.map(({run}, index) => new Columns(run, outlines[index].sweep, variables));
      figure.zoom = null;
    }
    const grown = await Promise.allSettled(sets.map((set, index) => set.extend(runs[index].points)));
    const failure = grown.find(({reason}) => reason);
    if (failure) {
      loaded = '';
      throw failure.reason;
    }
    if (signal.aborted || !grown.some(({value}) => value)) return;
    // A fit has one value for each pass, and so is drawn against what changes between passes.
    const isFit =
      variables.length === 3 && !touched.has(selects.x) && variables[0].derived && isSparse(sets[0].columns);
    const shown = (all) => (isFit ? [all[0], all[2]] : all);
    figure.draw(
      shown(variables),
      sets.map((set) => ({run: set.run, columns: shown(columnsOf(set, variables))})),
    );
    const rows = sets.reduce((total, set) => total + set.rows, 0);
    const stride = Math.max(...sets.map((set) => set.stride));
    const omitted =
      stride > 1
        ? `: a sample of one in ${stride}`
        : sets.some((set) => set.rows < set.read)
          ? ', without the dark and reference points'
          : '';
    card.dataset.points = rows;
    write(amount, `${counted(rows, 'point')}${omitted}.`);
    tell(veil, rows > 0 ? '' : 'No measured points yet');
  }

  const card = h(
    'section.card.plot',
    h('div.fields', labelled('Plot', selects.y), labelled('against', selects.x), labelled('for each', selects.by)),
    h('div.stage', figure.element, veil),
    h('p.note.caption', amount, figure.caption, figure.unzoom),
  );
  return {card, update};
}
