// One figure to peak on: large enough to read from the table, with its recent past and a tone for eyes on the optics.
import {axis, curveStyle, newChart} from '../charts.js';
import {h, setOptions, write} from '../dom.js';
import {rounded, unitFor} from '../units.js';

const memory = 30; // Seconds.
const lowestPitch = 220;
const octaves = 2;

/** `sources` have a name, a label, a `text(value)` and perhaps a unit. */
export function gaugeCard(signal, sources) {
  const chooser = setOptions(
    h('select', {'aria-label': 'Figure'}),
    sources.map(({name, label}) => [name, label]),
    sessionStorage.gauge,
  );
  const value = h('div.value.none', '–');
  const best = h('span.note');
  const source = () => sources[chooser.selectedIndex];
  const textOf = (number) => source().text(number);
  const tickText = (tick, _, ticks) => {
    const [symbol, size] = unitFor(ticks.at(-1).value, source().unit ?? '');
    return `${rounded(tick / size, 6)} ${symbol}`.trim();
  };
  const {box, chart} = newChart(signal, 'The figure over the last half minute', {
    x: axis('', {min: -memory, max: 0, ticks: {stepSize: 10, callback: (time) => (time ? `${time} s` : 'now')}}),
    y: axis('', {position: 'right', ticks: {maxTicksLimit: 6, callback: tickText}}),
  });
  const style = curveStyle(0);
  let past = [];
  let highest = -Infinity;
  let sound = null;

  function restart() {
    past = [];
    highest = -Infinity;
    sessionStorage.gauge = chooser.value;
    offer(chooser.value, NaN);
  }

  /** NaN for a figure that cannot be had now. */
  function offer(name, number) {
    if (name !== chooser.value) return;
    const time = performance.now() / 1000;
    past = [...past.filter((sample) => sample.time > time - memory), {time, number}];
    if (number > highest) highest = number;
    write(value, Number.isFinite(number) ? textOf(number) : '–');
    value.classList.toggle('none', !Number.isFinite(number));
    write(best, highest > -Infinity ? `highest ${textOf(highest)}` : '');
    if (!sound) return;
    const lowest = Math.min(...past.map((sample) => sample.number).filter(Number.isFinite));
    // A span of at least a twentieth, or noise alone would play the whole scale.
    const span = Math.max(highest - lowest, Math.abs(highest) / 20) || 1;
    const now = sound.context.currentTime;
    sound.volume.gain.setTargetAtTime(Number.isFinite(number) ? 0.06 : 0, now, 0.03);
    if (Number.isFinite(number)) {
      sound.tone.frequency.setTargetAtTime(lowestPitch * 2 ** (octaves * (1 - (highest - number) / span)), now, 0.03);
      // It falls silent by itself when no more figures come.
      sound.volume.gain.cancelScheduledValues(now + 0.01);
      sound.volume.gain.setTargetAtTime(0, now + 2, 0.1);
    }
  }

  const tone = h('button', {'aria-pressed': false, title: 'A tone that rises with the figure'}, 'Tone');
  tone.onclick = () => {
    sound?.context.close();
    tone.ariaPressed = !sound;
    if (sound) {
      sound = null;
      return;
    }
    const context = new AudioContext();
    sound = {context, tone: new OscillatorNode(context), volume: new GainNode(context, {gain: 0})};
    sound.tone.connect(sound.volume).connect(context.destination);
    sound.tone.start();
  };
  chooser.onchange = restart;

  const timer = setInterval(() => {
    const now = performance.now() / 1000;
    chart.data.datasets = [{...style, data: past.map(({time, number}) => ({x: time - now, y: number}))}];
    // A steady figure should look steady, and not fill the plot with its noise.
    const newest = past.findLast(({number}) => Number.isFinite(number))?.number;
    Object.assign(chart.options.scales.y, {
      suggestedMin: newest * 0.99,
      suggestedMax: newest,
      display: newest !== undefined,
    });
    if (!document.hidden) chart.update();
  }, 250);
  signal.addEventListener('abort', () => {
    clearInterval(timer);
    sound?.context.close();
  });

  const reset = h('button', {onclick: restart, title: 'Forget the past and the highest'}, 'Reset');
  return {
    card: h('section.card.gauge', h('div.heading', h('h2', chooser), reset, tone), h('div.readout', value, best), box),
    offer,
    forgetHighest: () => (highest = -Infinity),
    chosen: () => chooser.value,
  };
}
