// The queue, and the runs that are past.
import {empty, fill, h, table, tell, whenChanged, write} from '../dom.js';
import {list, repeat} from '../link.js';
import {pointsText, standing, statusSign, steering, tagsOf} from '../runs/parts.js';
import {searchBox} from '../runs/search.js';
import {bench} from '../status.js';
import {duration, moment} from '../units.js';

const pageSize = 50;
const queueOrder = ['running', 'waiting', 'paused', 'queued', 'held'];

const nameOf = (run) => h('div.run-name', h('a', {href: `#/runs/${run.run}`}, run.name), tagsOf(run));

function queueRow() {
  const bar = h('progress', {'aria-label': 'Progress'});
  const text = h('span.note');
  const element = h('div.queued');
  const build = whenChanged((run, word) =>
    fill(
      element,
      h('span.number', run.run),
      nameOf(run),
      statusSign(word),
      h('div.progress', bar, text),
      h('div.actions', steering(run.run, run.kind, word)),
    ),
  );
  const show = (run) => {
    build({...run, points: 0}, standing(run));
    bar.value = run.planned_points && run.points / run.planned_points;
    bar.hidden = run.planned_points === 0;
    write(text, pointsText(run));
  };
  return {element, show};
}

function queueCard() {
  const held = h('span.note', 'A held run does not start by itself.');
  const heading = h('div.heading', h('h2', 'Queue'), held);
  const card = h('section.card.queue', {hidden: true});
  let rows = new Map();
  const arrange = whenChanged((order) => {
    rows = new Map(order.map((run) => [run, rows.get(run) ?? queueRow()]));
    card.hidden = order.length === 0;
    fill(
      card,
      heading,
      [...rows.values()].map(({element}) => element),
    );
  });
  const show = (runs) => {
    const place = (run) => queueOrder.indexOf(standing(run));
    arrange(runs.toSorted((a, b) => place(a) - place(b) || a.run - b.run).map(({run}) => run));
    for (const run of runs) rows.get(run.run).show(run);
    held.hidden = !runs.some((run) => standing(run) === 'held');
  };
  return {card, show};
}

export function runsPage(signal) {
  const queue = queueCard();
  const search = searchBox();
  const compare = h('button', {disabled: true, title: 'Tick two runs'}, 'Compare two');
  const report = h('button', {disabled: true, title: 'Tick the runs to overlay'}, 'Report');
  const past = h('section.card.past');
  const problem = h('p.problem', {hidden: true});
  const ticked = new Set();
  let newest = pageSize;
  const address = () => `#/runs/${[...ticked].sort((a, b) => a - b)}`;
  compare.onclick = () => (location.hash = address());
  report.onclick = () => (location.hash = `${address()}/report`);

  const tick = ({run}) =>
    h(
      'label.tick',
      h('input', {
        type: 'checkbox',
        checked: ticked.has(run),
        'aria-label': `Compare run ${run}`,
        onchange({target}) {
          if (target.checked) ticked.add(run);
          else ticked.delete(run);
          compare.disabled = ticked.size !== 2;
          report.disabled = ticked.size === 0;
        },
      }),
      h('span.number', run),
    );
  const showPast = whenChanged((runs, searching, hasMore) => {
    if (runs.length === 0) {
      return fill(
        past,
        searching
          ? empty('No run matches', 'The search looks in names, tags, notes and fields. * stands for any text.')
          : empty('No run has ended yet', bench.present ? 'Start one with “New run”, or from the command line.' : ''),
      );
    }
    fill(
      past,
      table(
        ['Run', 'Name', 'Status', 'Points', 'Started', 'Took'],
        runs.map((run) => [
          tick(run),
          nameOf(run),
          statusSign(run.status),
          pointsText(run),
          moment(run.started),
          run.ended && run.started ? duration(run.ended - run.started) : '–',
        ]),
      ),
      hasMore && h('button.more', {onclick: () => (newest += 4 * pageSize)}, 'Show older runs'),
    );
  });

  repeat(
    signal,
    500,
    async () => {
      const [found, ...open] = await Promise.all([
        list('Store/ListRuns', {...search.request(), newest}),
        ...['running', 'paused', 'queued'].map((status) => list('Store/ListRuns', {status})),
      ]);
      const isOpen = ({status}) => queueOrder.includes(status);
      queue.show([
        ...new Map(
          open
            .flat()
            .filter(isOpen)
            .map((run) => [run.run, run]),
        ).values(),
      ]);
      showPast(found.filter((run) => !isOpen(run)).reverse(), search.isInUse(), found.length === newest);
    },
    (error) => tell(problem, error?.message),
  );

  return h(
    'div.page',
    h(
      'div.title',
      h('h1', 'Runs'),
      search.elements,
      h('div.actions', compare, report, bench.present && h('a.button.primary', {href: '#/runs/new'}, 'New run')),
    ),
    problem,
    queue.card,
    past,
  );
}
