// The histogram, and the profiles through the cross.
import {axis, curveStyle, newChart, themed} from '../charts.js';
import {h, write} from '../dom.js';
import {quantity} from '../units.js';

/** What a level of a picture stands for: counts, unless the picture has a scale of `floats`. */
export const levelValue = (level, floats) => (floats ? floats.zero + level * floats.step : level);

export function histogram(signal) {
  const {box, chart} = newChart(signal, 'Histogram of counts', {
    x: axis('', {min: 0, ticks: {maxTicksLimit: 6}}),
    y: axis('', {min: 0, display: false}),
  });
  const style = {...curveStyle(0), stepped: true, fill: 'origin', backgroundColor: themed('wash'), borderWidth: 1};
  const note = h('span.note', 'counts, log scale');
  return {
    element: h('section.card.histogram', h('div.heading', h('h2', 'Histogram'), note), box),
    show({histogram: steps, full_scale: full, floats}) {
      if (floats) write(note, `${floats.unit || 'values'}, log scale`);
      const data = [...steps, steps.at(-1)].map((pixels, step) => ({
        x: levelValue((step * full) / steps.length, floats),
        y: Math.log1p(pixels),
      }));
      chart.data.datasets = [{...style, data}];
      Object.assign(chart.options.scales.x, {min: levelValue(0, floats), max: levelValue(full, floats)});
      chart.update();
    },
  };
}

/** The full width at half height above the lowest level, in samples. NaN unless one whole peak stands out. */
export function halfWidth(levels) {
  const top = Math.max(...levels);
  const half = (top + Math.min(...levels)) / 2;
  const first = levels.findIndex((level) => level > half);
  const last = levels.findLastIndex((level) => level > half);
  if (first <= 0 || last === levels.length - 1 || last - first < 2) return NaN;
  // Noise may dip below half height on the flanks, but a dip as deep as this parts two peaks.
  if (levels.slice(first, last).some((level) => level < half - (top - half) / 2)) return NaN;
  const beyond = (inside, outside) => (levels[inside] - half) / (levels[inside] - levels[outside]);
  return last - first + beyond(first, first - 1) + beyond(last, last + 1);
}

export function profiles(signal) {
  const {box, chart} = newChart(signal, 'Counts along the row and the column through the cross', {
    x: axis('', {ticks: {maxTicksLimit: 9}}),
    y: axis('', {beginAtZero: true, ticks: {maxTicksLimit: 4}}),
  });
  const styles = [curveStyle(0), {...curveStyle(1), borderDash: [3, 3]}];
  const keys = [h('span.key.solid'), h('span.key.dashed')];
  return {
    element: h(
      'section.card.profiles',
      h('div.heading', h('h2', 'Profile'), h('span.note', 'pixels from the cross'), keys),
      box,
    ),
    show({levels, clipped, top, left, bin, rows, columns, pitch, floats}, cross) {
      const [row, column] = [Math.floor((cross.y - top) / bin), Math.floor((cross.x - left) / bin)];
      const inView = row >= 0 && row < rows && column >= 0 && column < columns;
      const lines = [
        {name: 'x', start: left - cross.x, places: Array.from({length: columns}, (_, x) => row * columns + x)},
        {name: 'y', start: top - cross.y, places: Array.from({length: rows}, (_, y) => y * columns + column)},
      ];
      chart.data.datasets = lines.map(({name, start, places}, index) => {
        const along = inView ? places.map((place) => levelValue(levels[place], floats)) : [];
        const width = places.some((place) => clipped[place]) ? NaN : halfWidth(along) * bin * pitch;
        write(keys[index], width > 0 ? `${name}: FWHM ${quantity(width, 'm', 3)}` : name);
        return {...styles[index], data: along.map((y, place) => ({x: start + (place + 0.5) * bin, y}))};
      });
      chart.options.scales.x.min = Math.min(...lines.map(({start}) => start));
      chart.options.scales.x.max = Math.max(...lines.map(({start, places}) => start + places.length * bin));
      chart.update();
    },
  };
}
