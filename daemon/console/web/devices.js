// The cards of the bench's devices, kept up to date.
import {command, h, notice, tell, twoPresses} from './dom.js';
import {call, repeat} from './link.js';
import {parameterRow} from './parameter.js';
import {bench, obstacle} from './status.js';

const mostReaders = 6;

/** What a hand needs most comes first. */
const rank = ({kinds}) =>
  [...['source', 'shutter', 'camera', 'axis'].map((kind) => kinds.includes(kind)), true].indexOf(true);

function deviceActions({name, kinds}) {
  const action = (label, question, method, request, done) =>
    twoPresses(
      h('button', label),
      question,
      command(async () => {
        await call(method, request);
        notice(done);
      }),
    );
  return [
    kinds.includes('axis') && action('Home', 'Move to home?', 'Bench/Home', {names: [name]}, `${name} is homed.`),
    kinds.includes('source') &&
      action(
        'Reset interlock',
        'Reset it?',
        'Bench/ResetInterlock',
        {device: name},
        'The interlock is reset. The light stays off.',
      ),
  ].filter(Boolean);
}

/** A run's instruments are left to it: the rows show its newest point instead, and nothing where it has no value. */
async function showRun(rows, run) {
  const points = run?.points > 0 && (await call('Store/ReadPoints', {run: run.run, first: run.points - 1, count: 1}));
  for (const row of rows) {
    const column = points?.columns?.find(({name, role}) => name === row.parameter.name && role === 'result');
    const number = Number(column?.numbers[0]);
    row.take(Number.isNaN(number) ? {text: column?.texts[0]} : {number, unit: column.unit});
  }
}

function keepCurrent(signal, rows) {
  // An instrument that does not answer holds up only its own share of the rows.
  const groups = Object.values(
    Object.groupBy(
      rows.filter((row) => row.parameter.readable),
      (row) => row.parameter.name.match(/^.*\./)?.[0] ?? '',
    ),
  );
  for (let reader = 0; reader < Math.min(mostReaders, groups.length); ++reader) {
    const share = groups.filter((_, index) => index % mostReaders === reader).flat();
    repeat(signal, 500, async () => {
      for (const row of share) if (!signal.aborted && bench.status?.run === 0) await row.read();
    });
  }
  repeat(signal, 400, async () => bench.status?.run && showRun(rows, bench.run));
}

/** With `detailed`, also what each device is, whether it answers, and its rarer commands. */
export function deviceCards(signal, {detailed = false, onValue = () => {}} = {}) {
  const rows = [];
  const actions = [];
  const links = new Map();
  const rowsOf = (device) =>
    bench.parameters
      .filter(({name}) => (device ? name.startsWith(`${device.name}.`) : !name.includes('.')))
      .map((parameter) => rows[rows.push(parameterRow(parameter, device, onValue)) - 1].element);
  const cards = bench.devices
    .toSorted((a, b) => rank(a) - rank(b))
    .map((device) => {
      const own = detailed ? deviceActions(device) : [];
      actions.push(...own);
      links.set(device.name, h('span.state', {hidden: true}));
      const identity = [
        device.driver,
        device.model,
        device.serial && `no. ${device.serial}`,
        device.rows > 0 && `${device.columns} × ${device.rows}`,
      ];
      return h(
        'section.card.device',
        h('div.heading', h('h2', device.name), links.get(device.name), own),
        detailed && h('p.note', identity.filter(Boolean).join(' · ')),
        rowsOf(device),
      );
    });
  const selectors = rowsOf(null);
  if (selectors.length > 0) cards.push(h('section.card.device', h('div.heading', h('h2', 'Selectors')), selectors));

  const reason = h('p.locked', {hidden: true});
  const lock = () => {
    const why = obstacle();
    tell(reason, bench.status && why + (bench.status.run ? ' Values are those of its newest point.' : ''));
    for (const row of rows) row.lock(why !== '', !bench.status || bench.status.run > 0);
    for (const button of actions) button.disabled = why !== '';
  };
  lock();
  bench.addEventListener('status', lock, {signal});
  keepCurrent(signal, rows);
  repeat(signal, 2000, async () => {
    for (const {name, connected} of (await call('Bench/ListDevices')).devices) {
      tell(links.get(name), connected ? '' : '✕ link lost');
    }
  });
  return [reason, cards];
}
