// Draws runs' columns, as curves or as maps. Each of `sets` has a run's number and its columns y, x and perhaps by.
import {axis, curveStyle, newChart} from '../charts.js';
import {fill, h, write} from '../dom.js';
import {grey, paintPixels} from '../grey.js';
import {quantity, unitFor} from '../units.js';
import {curve, extent, levelsOf, meanMap} from './reduce.js';

const mostCurves = 6;
const mostCells = 500;

/** How one variable of all the runs is shown. Equal texts get equal places, whichever run they are in. */
function scaleOf({name, unit}, columns) {
  const labels = [...new Set(columns.flatMap((column) => [...column.labels.keys()]))];
  const placeOf = new Map(labels.map((label, place) => [label, place]));
  const values = columns.map((column) => {
    const places = [...column.labels.keys()].map((label) => placeOf.get(label));
    return labels.length > 0 ? column.values.map((place) => places[place] ?? NaN) : column.values;
  });
  const range = values.reduce((sofar, each) => extent(each, sofar), undefined);
  const [symbol, size] =
    labels.length > 0 ? ['', 1] : unitFor(range[0] <= range[1] ? Math.max(-range[0], range[1]) : 0, unit);
  const text = (value) => (labels.length > 0 ? (labels[Math.round(value)] ?? '') : quantity(value, unit, 6));
  const named = {
    callback: (value) => (Number.isInteger(value) ? (labels[value] ?? '') : ''),
    precision: 0,
    autoSkip: true,
  };
  return {
    values,
    range,
    size,
    text,
    isText: labels.length > 0,
    axis: (more) =>
      axis(
        symbol ? `${name} (${symbol})` : name,
        labels.length > 0
          ? {min: -0.5, max: labels.length - 0.5, ticks: {...named, stepSize: 1, maxTicksLimit: 24}}
          : more,
      ),
  };
}

export class Figure {
  constructor(signal) {
    Object.assign(this, {signal, zoom: null, charts: []});
    this.element = h('div.plots');
    this.caption = h('span');
    this.unzoom = h('button.quiet', {hidden: true, onclick: () => this.zoomTo(null)}, 'Show all');
  }

  /** The first `count` charts, which are then the only ones in view. */
  chartsFor(count) {
    while (this.charts.length < count) {
      const made = {image: h('canvas'), map: null};
      const plugins = [
        {
          beforeDatasetsDraw: ({ctx, chartArea: {left, top, width, height}}) => {
            ctx.imageSmoothingEnabled = false;
            if (made.map) ctx.drawImage(made.image, left, top, width, height);
          },
        },
      ];
      Object.assign(
        made,
        newChart(this.signal, 'The run’s results', {x: axis(''), y: axis(''), plugins, interactive: true}),
      );
      this.listen(made);
      this.charts.push(made);
    }
    if (this.element.children.length !== count)
      fill(
        this.element,
        this.charts.slice(0, count).map(({box}) => box),
      );
    return this.charts.slice(0, count);
  }

  listen(made) {
    const {box, chart} = made;
    const band = box.appendChild(h('div.band', {hidden: true}));
    let start = null;
    box.onpointerdown = (event) => {
      if (made.map || event.button !== 0) return;
      start = event.offsetX;
      box.setPointerCapture(event.pointerId);
    };
    box.onpointermove = ({offsetX, offsetY}) => {
      if (made.map)
        box.title = made.describe(chart.scales.x.getValueForPixel(offsetX), chart.scales.y.getValueForPixel(offsetY));
      if (start === null) return;
      band.hidden = false;
      Object.assign(band.style, {left: `${Math.min(start, offsetX)}px`, width: `${Math.abs(offsetX - start)}px`});
    };
    box.onpointerup = box.onpointercancel = ({type, offsetX}) => {
      if (type === 'pointerup' && start !== null && Math.abs(offsetX - start) > 8) {
        this.zoomTo(extent([start, offsetX].map((pixel) => chart.scales.x.getValueForPixel(pixel) * this.xSize)));
      }
      start = null;
      band.hidden = true;
    };
  }

  zoomTo(range) {
    this.zoom = range;
    this.draw(...this.drawn);
  }

  draw(variables, sets) {
    this.drawn = [variables, sets];
    const [y, x, by] = variables.map((variable, index) =>
      scaleOf(
        variable,
        sets.map(({columns}) => columns[index]),
      ),
    );
    const levels = by?.values.map((values) => levelsOf(values, mostCurves));
    const isMap = by && levels.includes(null) && !y.isText && x.range[0] <= x.range[1];
    this.unzoom.hidden = !this.zoom || isMap;
    if (isMap) this.drawMaps(variables, sets, y, x, by);
    else this.drawCurves(variables, sets, y, x, levels?.includes(null) ? null : by, levels);
  }

  drawCurves(variables, sets, y, x, by, levels) {
    const [made] = this.chartsFor(1);
    const {chart} = made;
    Object.assign(made, {map: null}).box.title = '';
    this.xSize = x.size;
    let anyThinned = false;
    const curves = sets.flatMap(({run}, set) => (by ? levels[set] : [null]).map((level) => ({run, set, level})));
    chart.data.datasets = curves
      .map(({run, set, level}, index) => {
        const [xs, ys] = [x.values[set], y.values[set]];
        const {rows, thinned} = curve(
          xs,
          ys,
          by && ((row) => by.values[set][row] === level),
          this.zoom ?? x.range,
          600,
        );
        anyThinned ||= thinned;
        const repeats = rows.some((row, place) => place > 0 && xs[row] === xs[rows[place - 1]]);
        const showLine = !x.isText && !y.isText && (thinned || !repeats);
        const style = curveStyle(index);
        return {
          ...style,
          showLine,
          pointRadius: rows.length <= 120 ? 3.5 : showLine ? 0 : 2,
          ...(thinned && {borderWidth: 1, borderDash: set > 0 ? [2, 3] : []}),
          ...(index >= mostCurves && {backgroundColor: 'transparent'}),
          label: [sets.length > 1 && `run ${run}`, by && `${variables[2].name} ${by.text(level)}`]
            .filter(Boolean)
            .join(', '),
          data: rows.map((row) => ({x: xs[row] / x.size, y: ys[row] / y.size})),
        };
      })
      .filter(({data}) => data.length > 0);
    chart.options.scales = {
      x: x.axis(this.zoom ? {min: this.zoom[0] / x.size, max: this.zoom[1] / x.size} : {}),
      y: y.axis({grace: '5%'}),
    };
    chart.options.plugins.title = {display: false};
    chart.options.plugins.legend.display = curves.length > 1;
    chart.options.plugins.tooltip = {
      enabled: true,
      callbacks: {
        label: ({raw, dataset}) => `${dataset.label} ${x.text(raw.x * x.size)}: ${y.text(raw.y * y.size)}`.trim(),
      },
    };
    chart.update();
    write(this.caption, anyThinned ? 'The line spans the lowest and highest of them. Drag across it to zoom.' : '');
  }

  drawMaps(variables, sets, y, x, by) {
    const maps = sets.map(
      (_, set) => y.values[set].length > 0 && meanMap(x.values[set], by.values[set], y.values[set], mostCells),
    );
    const [low, high] = maps.reduce((sofar, map) => (map ? extent(map.means, sofar) : sofar), [Infinity, -Infinity]);
    this.chartsFor(sets.length).forEach((made, set) => {
      const map = maps[set];
      made.map = map;
      made.chart.data.datasets = [];
      made.chart.options.plugins.legend.display = false;
      made.chart.options.plugins.title = {display: sets.length > 1, text: `run ${sets[set].run}`};
      if (map) {
        // Cells with no point stay clear, and so the darkest value is not black.
        paintPixels(made.image, map.upward.cells, map.across.cells, (pixels) =>
          map.means.forEach((mean, place) => {
            if (!Number.isNaN(mean))
              pixels[place] = grey(high > low ? 0.15 + (0.85 * (mean - low)) / (high - low) : 0.5);
          }),
        );
        const spanning = (scale, {from, to}) => ({...scale.axis({}), min: from / scale.size, max: to / scale.size});
        made.chart.options.scales = {x: spanning(x, map.across), y: spanning(by, map.upward)};
        made.describe = (across, up) => {
          const inside = across * x.size > map.across.from && across * x.size < map.across.to;
          return inside ? y.text(map.means[map.placeOf(across * x.size, up * by.size)]) : '';
        };
      }
      made.chart.update();
    });
    const digits =
      high > low ? Math.min(12, 3 + Math.max(0, Math.round(Math.log10(Math.abs(high) / (high - low))))) : 4;
    const shown = (value) => quantity(value, variables[0].unit, digits);
    fill(this.caption, `Mean ${variables[0].name}: ${shown(low)}`, h('span.ramp'), shown(high));
  }
}
