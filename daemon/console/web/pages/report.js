// The daemon's report, in a frame that runs no script, so that the light's sign and Stop stay in view.
import {themed} from '../charts.js';
import {fill, h} from '../dom.js';
import {list} from '../link.js';
import {stopOnTwoEscapes} from '../status.js';

/** A white page would dazzle. Plots are turned dark too, but images keep their palettes. */
const darkStyle = () => `<style>@media screen {
  :root { color-scheme: dark; scrollbar-color: ${themed('hover')} ${themed('page')}; }
  body { color: ${themed('text')}; background: ${themed('page')}; }
  a, summary { color: ${themed('accent')}; }
  small, th, .note, .facts { color: ${themed('dim')}; }
  h2, th, td, blockquote { border-color: ${themed('line')}; }
  .gallery img, .bar img { outline-color: ${themed('line')}; }
  svg:not(.grid > *), .plot, .badge, .notice { filter: invert(.92) hue-rotate(180deg); }
}</style>`;

export function reportPage(signal, runs) {
  const actions = h('div.actions');
  const body = h('div.contents', h('p.note', 'Writing the report…'));
  const urlOf = (parts) => {
    const url = URL.createObjectURL(new Blob(parts, {type: 'text/html'}));
    signal.addEventListener('abort', () => URL.revokeObjectURL(url));
    return url;
  };
  list('Store/Report', {runs}).then(
    (pieces) => {
      if (signal.aborted) return;
      const parts = pieces.map(({data}) => data);
      const isDark = document.documentElement.dataset.theme === 'dark';
      const frame = h('iframe', {
        title: 'The report',
        sandbox: 'allow-same-origin allow-downloads',
        src: urlOf(isDark ? [...parts, darkStyle()] : parts),
      });
      frame.onload = () => frame.contentWindow.addEventListener('keydown', stopOnTwoEscapes);
      fill(actions, h('a.button', {href: urlOf(parts), download: `report-${runs.join('-')}.html`}, 'Download'));
      fill(body, frame);
    },
    (error) => fill(body, h('p.problem', error.message)),
  );
  const back =
    runs.length > 2
      ? h('a', {href: '#/runs'}, '← Runs')
      : h('a', {href: `#/runs/${runs}`}, `← ${runs.length > 1 ? 'Runs' : 'Run'} ${runs.join(' and ')}`);
  return h('div.page.report', h('div.crumbs', back, actions), body);
}
