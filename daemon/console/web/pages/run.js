// One run, or two side by side.
import {command, fill, h, table, tell, whenChanged, write} from '../dom.js';
import {call, list, repeat} from '../link.js';
import {pointsText, standing, statusSign, steering, tagsOf} from '../runs/parts.js';
import {plotCard} from '../runs/plot.js';
import {spectraCard} from '../runs/spectra.js';
import {bench} from '../status.js';
import {duration, moment} from '../units.js';
import {editPlan} from './plan.js';

function headline(number) {
  const element = h('div.headline');
  const bar = h('progress', {'aria-label': 'Progress'});
  const progress = h('span.note');
  let pace = null;
  const build = whenChanged((run, word) =>
    fill(
      element,
      h('div.title', h('h1', h('span.number', number), run.name), h('div.actions', steering(number, run.kind, word))),
      h('div.progress', statusSign(word), progress, bar, h('span.tags', tagsOf(run))),
      run.message && !run.prompt && h(['failed', 'interrupted'].includes(word) ? 'p.problem' : 'p.note', run.message),
    ),
  );
  const show = (run) => {
    build({...run, points: 0}, standing(run));
    // By the pace that this page has seen, since the run's start may lie before a pause.
    const now = performance.now() / 1000;
    pace = run.status === 'running' ? (pace ?? {time: now, points: run.points}) : null;
    const left =
      pace &&
      now > pace.time + 2 &&
      ((run.planned_points - run.points) * (now - pace.time)) / (run.points - pace.points);
    bar.value = run.planned_points && run.points / run.planned_points;
    bar.hidden = run.planned_points === 0 || run.status === 'completed';
    write(progress, `${pointsText(run)} points${left > 0 && left < Infinity ? `, about ${duration(left)} to go` : ''}`);
  };
  return {element, show};
}

/** Of two runs, all that differs on their benches too. */
function factsOf(runs, calibrations) {
  const row = (label, text) => {
    const texts = runs.map(text);
    return [label, ...texts.map((each) => (texts[0] === texts.at(-1) ? each : h('b', each)))];
  };
  const differing = [...new Set(runs.flatMap((run) => Object.keys(run.bench)))]
    .sort()
    .filter((name) => runs[0].bench[name] !== runs.at(-1).bench[name]);
  return table(runs.length > 1 ? ['', ...runs.map(({run}) => `Run ${run}`)] : [], [
    row('Started', (run) => moment(run.started)),
    row('Took', (run) => (run.ended && run.started ? duration(run.ended - run.started) : '–')),
    row('Plan', (run) => run.plan_path || '–'),
    row('Bench', (run) => run.bench_path),
    row('Calibrations', (_, index) => calibrations[index].map(({id}) => id).join(', ') || 'none'),
    row('Software', (run) => run.software),
    ...differing.map((name) => row(name, (run) => run.bench[name] ?? '–')),
  ]);
}

function logCard(signal, run) {
  const events = h('div.events');
  const show = whenChanged((found) =>
    fill(
      events,
      table(
        [],
        found
          .reverse()
          .map(({time, actor, action, detail}) => [
            moment(time, 'medium'),
            [h('b', action), action === 'found' ? ' the bench’s settings' : ` ${detail}`, h('small', actor)],
          ]),
      ),
    ),
  );
  const refresh = async () => show(await list('Store/ListEvents', {run}));
  const note = h('input', {placeholder: 'Add a note, and press Enter', 'aria-label': 'Note'});
  const annotate = command(async () => {
    await call('Store/Annotate', {run, note: note.value});
    note.value = '';
    await refresh();
  });
  note.onkeydown = (event) => event.key !== 'Enter' || annotate();
  const field = h('input', {placeholder: 'Set a field, as in sample=W12', 'aria-label': 'Field'});
  const setField = command(async () => {
    const [, name, value] = field.value.match(/^([^=]*)=(.*)$/) ?? [];
    if (!name) throw new Error('Write a field as in sample=W12. With no value, it is removed.');
    await call('Store/Annotate', {run, fields: {[name.trim()]: value}});
    field.value = '';
    await refresh();
  });
  field.onkeydown = (event) => event.key !== 'Enter' || setField();
  repeat(signal, 1500, refresh);
  return h('section.card.log', h('div.heading', h('h2', 'Log')), note, field, events);
}

function planCard(run, plan, other) {
  const others = new Set(other?.split('\n'));
  const lines = plan
    .trimEnd()
    .split('\n')
    .map((line) => (other !== undefined && !others.has(line) ? h('mark', `${line}\n`) : `${line}\n`));
  return h(
    'section.card',
    h(
      'div.heading',
      h('h2', other === undefined ? 'Plan' : `Plan of run ${run.run}`),
      other !== undefined && h('span.note', 'lines that differ are marked'),
      bench.present &&
        run.kind === 'plan' &&
        h('button.quiet', {onclick: () => editPlan(run.plan_path.split('/').at(-1), plan)}, 'Edit as a new run'),
    ),
    h('pre', lines),
  );
}

export function runPage(signal, numbers) {
  const headlines = numbers.map(headline);
  const plot = plotCard(signal);
  const spectra = spectraCard(signal);
  const problem = h('p.problem', {hidden: true});
  const facts = h('div');
  const plans = h('div.contents');
  const body = h(
    'div.contents',
    {hidden: true},
    spectra.card,
    plot.card,
    h(
      'div.pair',
      plans,
      h('section.card.facts', h('div.heading', h('h2', 'Provenance')), facts),
      numbers.length === 1 && logCard(signal, numbers[0]),
    ),
  );
  const showFacts = whenChanged((runs, calibrations) => fill(facts, factsOf(runs, calibrations)));
  const showPlans = whenChanged((runs, texts) =>
    fill(
      plans,
      texts.map((text, index) => text && planCard(runs[index], text, texts.length > 1 ? texts[1 - index] : undefined)),
    ),
  );
  const each = (ask, method) => Promise.all(numbers.map((run) => ask(method, {run})));
  let calibrations;
  let outlines;
  let outlinedAt = '';

  repeat(
    signal,
    250,
    async () => {
      const runs = await each(call, 'Store/GetRun');
      if (signal.aborted) return;
      body.hidden = false;
      for (const [index, run] of runs.entries()) headlines[index].show(run);
      const sizes = runs.map(({points}) => points).join();
      if (outlinedAt !== sizes) outlines = await each(call, 'Console/DescribeRun');
      outlinedAt = sizes;
      await Promise.all([plot.update(runs, outlines), spectra.update(runs, outlines)]);
      calibrations ??= await each(list, 'Store/ListCalibrations');
      showFacts(
        runs.map((run) => ({...run, points: 0})),
        calibrations,
      );
      showPlans(
        runs.map(({run, kind, plan_path}) => ({run, kind, plan_path})),
        outlines.map(({plan}) => plan),
      );
    },
    (error) => tell(problem, error?.message),
  );

  return h(
    'div.page',
    h('div.crumbs', h('a', {href: '#/runs'}, '← Runs'), h('a.button', {href: `#/runs/${numbers}/report`}, 'Report')),
    headlines.map(({element}) => element),
    problem,
    body,
  );
}
