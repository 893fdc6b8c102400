// Every calibration, with its age, whether it still holds, its history, and the twin's error budget.
import {command, empty, fill, h, notice, setOptions, table, tell, twoPresses, whenChanged} from '../dom.js';
import {call, list, repeat} from '../link.js';
import {bench} from '../status.js';
import {age, counted, moment, quantity} from '../units.js';

const subjectOf = ({kind, key}) => (key ? `${kind} (${key})` : kind);
const isStale = ({state}) => state.startsWith('stale');

function stateSign(record) {
  const [word, sign] = isStale(record) ? ['stale', '!'] : [record.state, record.state === 'in force' ? '✓' : '○'];
  return h('span.status', {'data-status': word}, word && h('i', {'aria-hidden': true}, sign), word);
}

/** To the second digit of the error, if there is one. */
function withError(value, error) {
  if (!(error > 0 && error < Infinity)) return quantity(value, '', 6);
  const order = (number) => Math.floor(Math.log10(Math.abs(number)));
  const digits = Math.min(12, Math.max(1, 2 + order(value) - order(error)));
  return `${quantity(value, '', digits)} ± ${quantity(error, '', 2)}`;
}

function detailsOf(record, history) {
  const values = Object.keys(record.values)
    .filter((name) => !name.endsWith('_error'))
    .sort()
    .map((name) => [name, withError(Number(record.values[name]), Number(record.values[`${name}_error`]))]);
  const plot = record.plot && `data:image/svg+xml,${encodeURIComponent(record.plot)}`;
  return h(
    'div.record',
    plot && h('img', {src: plot, alt: `The plot of ${subjectOf(record)}`}),
    values.length > 0 && h('div', h('h3', 'Values, in SI units'), table([], values)),
    h(
      'div.history',
      h('h3', 'History'),
      table(
        [],
        history.map((each) => [
          h('span.number', each.id),
          moment(each.time),
          stateSign(each),
          each.summary,
          each.run > 0 && h('a', {href: `#/runs/${each.run}`}, `run ${each.run}`),
        ]),
      ),
    ),
  );
}

/** `history` is newest first. */
function entryOf(record, history, opened) {
  const subject = subjectOf(record);
  const entry = h(
    'details',
    h(
      'summary',
      h('b', subject),
      stateSign(record),
      h('span.note', {title: moment(record.time)}, age(record.time)),
      h(
        'span.result',
        isStale(record) && h('b', `Since then ${record.state.slice('stale: '.length)}. `),
        record.summary,
      ),
    ),
  );
  entry.ontoggle = () => {
    if (entry.open) opened.add(subject);
    else opened.delete(subject);
    if (entry.open && entry.children.length === 1) entry.append(detailsOf(record, history));
  };
  entry.open = opened.has(subject);
  return entry;
}

function starter() {
  const name = setOptions(
    h('select', {'aria-label': 'Procedure'}),
    bench.optics.procedures.map((each) => [each, each === 'all' ? 'all that is missing or stale' : each]),
  );
  return h(
    'div.actions',
    name,
    twoPresses(
      h('button.primary', 'Calibrate'),
      'Move, with light on?',
      command(async () => {
        const {run} = await call('Runs/Calibrate', {name: name.value});
        if (run) location.hash = `#/runs/${run}`;
        else notice('Nothing is missing or stale.');
      }),
    ),
  );
}

function whyNone() {
  if (!bench.present) return 'This store holds none.';
  if (bench.optics.procedures.length > 0) return 'Choose “Calibrate” to make those that this bench needs.';
  return ['This bench’s file has no ', h('code', 'optics'), ' section, so there is nothing to calibrate.'];
}

export function calibrationsPage(signal) {
  const tally = h('span.note');
  const problem = h('p.problem', {hidden: true});
  const entries = h('section.card.calibrations', {hidden: true});
  const budget = h('section.card.budget', {hidden: true});
  const opened = new Set();
  let records = null;
  let readAt = '';

  const showBudget = whenChanged(
    command(async (record) => {
      budget.hidden = !record;
      if (!record) return;
      // The report's own section, in which the daemon has escaped all text.
      const {html} = await call('Console/Budget', {calibration: record.id});
      const section = new DOMParser().parseFromString(html, 'text/html').querySelector('section');
      fill(budget, h('div.heading', section.querySelector('h2'), stateSign(record)), [...section.children]);
    }),
  );
  const show = whenChanged((all) => {
    const histories = [...Map.groupBy(all.toReversed(), subjectOf)]
      .sort(([a], [b]) => a.localeCompare(b, 'en', {numeric: true}))
      .map(([, history]) => history);
    const current = histories.map((history) => history.find(({state}) => state === 'in force') ?? history[0]);
    const stale = current.filter(isStale).length;
    tell(
      tally,
      (all.length > 0 &&
        (current.some(({state}) => state)
          ? `${current.length - stale} in force, ${stale || 'none'} stale`
          : `${counted(all.length, 'record')}. Only a bench with optics can tell which still hold.`)) ||
        '',
    );
    entries.hidden = false;
    fill(
      entries,
      all.length === 0
        ? empty('No calibrations', whyNone())
        : current.map((record, index) => entryOf(record, histories[index], opened)),
    );
    const fits = current.filter(({kind}) => kind === 'twin' || kind === 'alignment');
    showBudget(fits.sort((a, b) => isStale(a) - isStale(b) || b.id - a.id)[0]);
  });

  // Judging staleness reads every instrument, so it is done again only when a run has come or gone.
  repeat(
    signal,
    1000,
    async () => {
      const [newest] = await list('Store/ListRuns', {newest: 1});
      const now = `${bench.status?.process} ${bench.status?.run} ${newest?.run}`;
      if (now !== readAt) records = await list('Store/ListCalibrations');
      readAt = now;
      show(records, Math.floor(Date.now() / 60_000));
    },
    (error) => tell(problem, error?.message),
  );

  return h(
    'div.page',
    h('div.title', h('h1', 'Calibrations'), tally, bench.optics.procedures.length > 0 && starter()),
    problem,
    budget,
    entries,
  );
}
