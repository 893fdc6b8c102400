// Chart.js, in the console's style. Curves differ in dashes and markers, since goggles take colours away.
import {h} from './dom.js';
import {rounded} from './units.js';

export const themed = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

const dashes = [[], [7, 4], [2, 3], [10, 3, 2, 3], [4, 4], [14, 4]];
const markers = ['circle', 'triangle', 'rect', 'rectRot', 'crossRot', 'star'];

export function curveStyle(index) {
  const colour = themed(`curve-${index % 6}`);
  return {
    borderColor: colour,
    backgroundColor: colour,
    borderWidth: 1.5,
    pointRadius: 0,
    borderDash: dashes[index % 6],
    pointStyle: markers[index % 6],
  };
}

export function axis(title, more = {}) {
  return {
    type: 'linear',
    title: {display: Boolean(title), text: title, padding: 2},
    grid: {color: themed('grid'), borderColor: themed('line'), tickLength: 4},
    ...more,
    ticks: {maxRotation: 0, padding: 4, includeBounds: false, callback: (value) => rounded(value, 10), ...more.ticks},
  };
}

/** A chart in a box that the style sheet sizes. Points are `{x, y}`. */
export function newChart(signal, description, {x, y, plugins = [], interactive = false}) {
  Object.assign(Chart.defaults.font, {family: getComputedStyle(document.body).fontFamily, size: 11});
  Chart.defaults.color = themed('dim');
  const canvas = h('canvas', {role: 'img', 'aria-label': description});
  const box = h('div.chart', canvas);
  const chart = new Chart(canvas, {
    type: 'scatter',
    data: {datasets: []},
    plugins,
    options: {
      animation: false,
      parsing: false,
      maintainAspectRatio: false,
      showLine: true,
      scales: {x, y},
      ...(interactive ? {interaction: {mode: 'nearest', intersect: false}} : {events: []}),
      plugins: {legend: {display: false, align: 'end', labels: {usePointStyle: true, boxHeight: 7}}},
    },
  });
  signal.addEventListener('abort', () => chart.destroy());
  return {box, chart};
}
