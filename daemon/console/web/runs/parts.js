// What the pages about runs share.
import {command, h, twoPresses} from '../dom.js';
import {call} from '../link.js';
import {bench} from '../status.js';
import {count} from '../units.js';

const signs = {
  queued: '○',
  held: '○',
  running: '▶',
  waiting: '◆',
  paused: '‖',
  interrupted: '!',
  failed: '✕',
  aborted: '■',
  completed: '✓',
};

/** Its status, with "held" for a queued run that will not start by itself, and "waiting" for the operator. */
export function standing(run) {
  if (run.prompt) return 'waiting';
  const willStart = !bench.status || bench.status.run === run.run || bench.status.queue.includes(String(run.run));
  return run.status === 'queued' && !willStart ? 'held' : run.status;
}

export const statusSign = (word) =>
  h('span.status', {'data-status': word}, h('i', {'aria-hidden': true}, signs[word]), word);

export const pointsText = ({points, planned_points: planned, status}) =>
  planned > 0 && status !== 'completed' ? `${count(points)} of ${count(planned)}` : count(points);

export const tagsOf = (run) => [
  run.is_virtual && h('span.tag.simulated', 'simulated'),
  run.tags.map((tag) => h('span.tag', tag)),
  Object.entries(run.fields)
    .sort()
    .map(([name, value]) => h('span.tag', `${name}=${value}`)),
];

/** The buttons that steer a run which stands at `word`. */
export function steering(run, kind, word) {
  const steer = (method) => command(() => call(`Runs/${method}`, {run}));
  const isPlan = kind === 'plan';
  const canResume = bench.present && isPlan && ['held', 'paused', 'interrupted', 'failed', 'aborted'].includes(word);
  return [
    kind !== 'calibration' && ['running', 'waiting'].includes(word) && h('button', {onclick: steer('Pause')}, 'Pause'),
    canResume && twoPresses(h('button', 'Resume'), 'Move and resume?', steer('Resume')),
    ['queued', 'held', 'running', 'waiting', 'paused'].includes(word) &&
      twoPresses(h('button', 'Abort'), 'Abort it?', steer('Abort')),
  ];
}
