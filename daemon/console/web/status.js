// What is always in view: the light, who has control, and Stop. It also keeps this tab's lease.
import {command, fill, h, notice, tell, whenChanged, write} from './dom.js';
import {call, link, sleep, stopBench} from './link.js';

// Nobody can see the light's sign or reach Stop in a hidden tab.
const longestHidden = 60_000;
const longestSilence = 2000;

/** `status` is null while the daemon does not answer. It sends 'status', and 'devices' when the bench is another. */
export const bench = Object.assign(new EventTarget(), {
  status: null,
  run: null,
  known: false,
  present: false,
  devices: [],
  parameters: [],
  optics: {procedures: []},
});

const element = (id) => document.getElementById(id);
let hiddenSince = performance.now();
let described = false;

export const holdsControl = () => bench.status?.run === 0 && bench.status.controller === link.client;

/** Otherwise the daemon knows nothing of any laser, and must not call it off. */
export const switchesLight = () => bench.devices.some(({kinds}) => kinds.includes('gate'));

/** Why this tab cannot command the bench now; empty if it can. */
export function obstacle() {
  if (!bench.status) return 'There is no link to the daemon.';
  if (bench.status.run) return `Run ${bench.status.run} has control of the bench.`;
  return bench.status.controller && !holdsControl() ? `${bench.status.controller} has control of the bench.` : '';
}

function nature() {
  if (!bench.present) return bench.known ? 'No bench' : '';
  if (bench.isVirtual) return 'Virtual bench';
  const ideal = bench.devices.filter(({driver}) => driver.startsWith('ideal-')).length;
  if (ideal === 0) return 'Real bench';
  return ideal === bench.devices.length ? 'Ideal devices' : 'Partly ideal';
}

function trouble() {
  if (bench.status) return bench.status.alarm;
  if (link.state === 'connecting' || (!bench.known && link.state !== 'down')) return '';
  if (link.state === 'refused') return 'The token has been replaced. Run “lightbench console” again.';
  return 'The daemon does not answer, so nothing here is current and Stop cannot reach the bench. Trying again…';
}

const showControl = whenChanged((run, holder) => {
  element('control').title = holder;
  element('control').hidden = !holder;
  fill(element('control'), h('small', 'Control'), run ? h('a', {href: `#/runs/${run}`}, `run ${run}`) : h('b', holder));
});

function show() {
  const {status, run} = bench;
  const light = !status || !switchesLight() ? 'unknown' : status.light_may_be_on ? 'on' : 'off';
  element('light').dataset.light = document.body.dataset.light = light;
  write(element('light'), `Light ${light}`);
  element('light').title = status && !switchesLight() ? 'This daemon has no source or shutter to ask' : '';
  document.title = light === 'on' ? 'LIGHT ON · Lightbench' : 'Lightbench';
  tell(element('nature'), nature());
  const holder = !status ? 'unknown' : holdsControl() ? 'this tab' : status.controller || 'nobody';
  showControl(status?.run, bench.present ? holder : '');
  element('stop').disabled = Boolean(status) && !bench.present;
  document.body.classList.toggle('adrift', !status && bench.known);
  tell(element('trouble'), trouble());
  element('prompt').hidden = !(status && run?.prompt);
  write(element('prompt').querySelector('small'), run ? `Run ${run.run} waits for you` : '');
  write(element('prompt').querySelector('strong'), run?.prompt ?? '');
  bench.dispatchEvent(new Event('status'));
}

const adopt = whenChanged((description) => {
  Object.assign(bench, description, {known: true});
  bench.dispatchEvent(new Event('devices'));
});

async function describe(status) {
  const present = status.bench_path !== '';
  const {devices, parameters} = present ? await call('Bench/ListDevices') : {devices: [], parameters: []};
  const optics = present ? await call('Console/DescribeOptics') : {procedures: []};
  adopt({present, isVirtual: status.is_virtual, devices, parameters, optics});
  described = true;
}

async function keepLease() {
  if (!holdsControl()) return;
  if (!document.hidden || performance.now() - hiddenSince < longestHidden) return call('Bench/Renew');
  await call('Bench/Release');
  notice('This tab was hidden for a minute, so it let go of the bench and its light went off.', {stays: true});
}

function forget() {
  bench.status = null;
  show();
}

export async function watchStatus() {
  for (; ; await sleep(200)) {
    if (link.state !== 'up') continue;
    const silence = setTimeout(forget, longestSilence);
    try {
      const status = await call('Bench/Status');
      if (!described) await describe(status);
      bench.status = status;
      if (!status.run) bench.run = null;
      show();
      await keepLease();
      if (status.run) followRun(status.run);
    } catch {
      forget();
    }
    clearTimeout(silence);
  }
}

// Apart from the status, so that a slow disk cannot hold up the light's sign.
let following = false;
async function followRun(run) {
  if (following) return;
  following = true;
  bench.run = await call('Store/GetRun', {run}).catch(() => null);
  following = false;
  show();
}

/** Every press is sent, also while an earlier one is unanswered. */
export async function stop() {
  try {
    await stopBench();
    notice(`Stopped: ${switchesLight() ? 'the light is off, ' : ''}motion is halted and the queue is held.`);
  } catch (error) {
    notice(`Stop failed. ${error.message}${bench.present ? ' Turn the light off by hand.' : ''}`, {stays: true});
  }
}

let lastEscape = -Infinity;
export function stopOnTwoEscapes(event) {
  if (event.key !== 'Escape' || event.repeat) return;
  if (event.timeStamp - lastEscape < 600) stop();
  lastEscape = event.timeStamp;
}

element('stop').onclick = stop;
const confirmation = element('prompt').querySelector('button');
let promptSince = 0;
const notePrompt = whenChanged(() => (promptSince = performance.now()));
bench.addEventListener('status', () => {
  notePrompt(bench.run?.prompt, bench.run?.points);
  // The second half of a double click must not confirm the next step, unread.
  confirmation.disabled = performance.now() - promptSince < 500;
});
confirmation.onclick = command(() => call('Runs/Confirm', {run: bench.run.run}));
document.addEventListener('visibilitychange', () => (hiddenSince = performance.now()));
link.addEventListener('change', () => {
  described = false;
  forget();
});
