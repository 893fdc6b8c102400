// Chooses the page. Each is a function of the address's parts and of a signal that aborts when it is left.
import {empty, fill, h, isTyping} from './dom.js';
import {connect, link, takeToken} from './link.js';
import {benchPage} from './pages/bench.js';
import {calibrationsPage} from './pages/calibrations.js';
import {livePage} from './pages/live.js';
import {planPage} from './pages/plan.js';
import {reportPage} from './pages/report.js';
import {runPage} from './pages/run.js';
import {runsPage} from './pages/runs.js';
import {bench, stopOnTwoEscapes, watchStatus} from './status.js';

const numbers = (text) => text.split(',').map(Number);
const routes = [
  [/^#\/live$/, livePage],
  [/^#\/bench$/, benchPage],
  [/^#\/runs$/, runsPage],
  [/^#\/runs\/new$/, planPage],
  [/^#\/runs\/(\d+(?:,\d+)?)$/, (signal, runs) => runPage(signal, numbers(runs))],
  [/^#\/runs\/(\d+(?:,\d+)*)\/report$/, (signal, runs) => reportPage(signal, numbers(runs))],
  [/^#\/calibrations$/, calibrationsPage],
];
const main = document.querySelector('main');
const tabs = [...document.querySelectorAll('nav a')];
let visit = new AbortController();

function firstPage() {
  if (!bench.present) return '#/runs';
  return bench.devices.some(({kinds}) => kinds.includes('camera') || kinds.includes('meter')) ? '#/live' : '#/bench';
}

function showPage() {
  takeToken();
  visit.abort();
  visit = new AbortController();
  if (!bench.known) {
    return fill(
      main,
      link.state === 'refused' &&
        empty(
          'This tab has no valid token',
          'Run ',
          h('code', 'lightbench console'),
          ' on the bench’s computer. It opens a tab that has one.',
        ),
    );
  }
  if (!routes.some(([pattern]) => pattern.test(location.hash))) history.replaceState(null, '', firstPage());
  const [pattern, page] = routes.find(([each]) => each.test(location.hash));
  for (const tab of tabs) tab.ariaCurrent = location.hash.startsWith(tab.hash) ? 'page' : null;
  fill(main, page(visit.signal, ...location.hash.match(pattern).slice(1)));
  scrollTo(0, 0);
}

// Unlike storage, a cookie can be shared by the addresses of all daemons.
const look = document.documentElement.dataset;
look.theme = document.cookie.includes('theme=light') ? 'light' : 'dark';
document.querySelector('#theme').onclick = () => {
  look.theme = look.theme === 'light' ? 'dark' : 'light';
  // biome-ignore lint/suspicious/noDocumentCookie: Firefox ESR has no Cookie Store.
  document.cookie = `theme=${look.theme}; domain=lightbench.localhost; max-age=31536000; samesite=strict`;
  showPage();
};

addEventListener('keydown', stopOnTwoEscapes, {capture: true});
addEventListener('keydown', (event) => {
  if (isTyping(event)) return;
  if (/^[1-4]$/.test(event.key)) tabs[event.key - 1].click();
  if (event.key === '?') document.querySelector('#help').togglePopover();
});
addEventListener('hashchange', showPage);
bench.addEventListener('devices', showPage);
link.addEventListener('change', () => bench.known || showPage());
takeToken();
connect();
watchStatus();
