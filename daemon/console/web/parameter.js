// One parameter's row: its read-back, and the means to set it. The daemon checks every value.
import {h, notice, picker, setOptions, tell, twoPresses, write} from './dom.js';
import {call, untilStopped} from './link.js';
import {evenPattern, patternIn} from './pattern.js';
import {degree, limitsText, quantity, rounded, steady, valueText} from './units.js';

const lengths = [1e-8, 1e-7, 1e-6, 1e-5, 1e-4, 1e-3];
const stepsByUnit = {
  m: {steps: lengths, usual: 1e-6},
  rad: {steps: [0.01, 0.1, 1, 10].map((step) => step * degree), usual: degree},
  1: {steps: [0.001, 0.01, 0.1], usual: 0.01},
  V: {steps: [0.01, 0.1, 1, 10], usual: 0.1},
};
const wavelengthSteps = {steps: [1e-11, 1e-10, 1e-9, 1e-8], usual: 1e-9};

/** By parameter: the number that 'auto' last stood for, from which a jog then starts. */
export const automatic = new Map();

class Row {
  constructor(parameter, label, onValue) {
    Object.assign(this, {parameter, onValue, busy: false, changes: 0});
    this.control = h('div.control');
    this.unreadable = h('p.problem', {hidden: true});
    this.refusal = h('p.problem', {hidden: true, role: 'alert'});
    this.element = h(
      'div.parameter',
      {'data-name': parameter.name},
      h('div.name', label, parameter.numeric && parameter.settable && h('small', limitsText(parameter))),
      this.control,
      this.unreadable,
      this.refusal,
    );
  }

  /** `value` is the API's Value; an empty one is not known. */
  take(value) {
    this.show(value);
    this.onValue(this.parameter, value);
  }

  async read() {
    const {changes} = this;
    try {
      const value = await call('Bench/Get', {parameter: this.parameter.name});
      if (changes === this.changes) this.take(value);
      tell(this.unreadable, '');
    } catch (error) {
      this.take({});
      tell(this.unreadable, error.cause === 'no_link' ? '' : error.message);
    }
  }

  /** One at a time, and never queued: a key that was held must not go on moving a stage. */
  async change(valueToSet) {
    if (this.busy) return;
    this.element.ariaBusy = this.busy = true;
    await this.send(valueToSet);
    this.element.ariaBusy = this.busy = false;
  }

  async send(valueToSet) {
    tell(this.refusal, '');
    try {
      const goOn = untilStopped();
      const value = await valueToSet();
      goOn();
      await this.set(value);
    } catch (error) {
      tell(this.refusal, error.message);
    }
  }

  async set(value) {
    const {name} = this.parameter;
    const {values} = await call('Bench/Set', {values: {[name]: value}});
    ++this.changes;
    this.settled?.(values[name]);
    this.take(values[name]);
  }

  lock(locked) {
    for (const control of this.control.querySelectorAll('button, input, select')) control.disabled = locked;
  }
}

class Reading extends Row {
  constructor(...given) {
    super(...given);
    this.output = this.control.appendChild(
      h('span.reading', this.parameter.readable ? '–' : h('small', 'set by plans')),
    );
  }

  show(value) {
    if (!this.parameter.readable) return;
    write(this.output, Number.isFinite(value.number) ? steady(value.number, value.unit) : value.text || '–');
  }
}

/** Mirrors cannot be read back, so it shows no value. */
class Pattern extends Row {
  constructor(parameter, label, onValue, projector) {
    super(parameter, label, onValue);
    this.projector = projector;
    const show = (title, make) => this.change(async () => ({title, image: await make()}));
    const even = (text, level) => h('button', {onclick: () => show(text, () => evenPattern(projector, level))}, text);
    const [choose, input] = picker('image…', {accept: '.png,.bmp'}, ([file]) =>
      show(file.name, () => patternIn(file, projector)),
    );
    this.control.append(h('div.segments', even('black', 0), even('white', 1), choose), input);
  }

  async set({title, image}) {
    await call('Bench/Show', {device: this.projector.name, image});
    notice(`${this.projector.name} shows ${title}.`);
  }

  show() {}
}

class Choice extends Row {
  constructor(parameter, label, onValue, isGate) {
    super(parameter, label, onValue);
    const choose = (text) => this.change(() => ({text}));
    if (parameter.choices.length > 3 || parameter.choices.join('').length > 20) {
      this.select = setOptions(h('select', {'aria-label': parameter.name}), [['', '–'], ...parameter.choices]);
      this.select.options[0].disabled = true;
      this.select.onchange = () => choose(this.select.value);
      this.control.append(this.select);
      return;
    }
    this.buttons = parameter.choices.map((text) => h('button', {value: text, onclick: () => choose(text)}, text));
    this.control.append(h('div.segments', {role: 'group', 'aria-label': parameter.name}, this.buttons));
    if (!isGate) return;
    this.off = this.buttons[parameter.choices.indexOf('off')];
    // Off never waits for an "on" that is still warming up.
    this.off.onclick = () => this.send(() => ({text: 'off'}));
    twoPresses(this.buttons[parameter.choices.indexOf('on')], 'Light on?', () => choose('on')).classList.add('gate');
  }

  show({text = ''}) {
    if (this.select && !this.busy && this.select.value !== text) this.select.value = text;
    for (const button of this.buttons ?? []) button.ariaPressed = button.value === text;
  }

  lock(locked, byRun) {
    super.lock(locked);
    if (this.off) this.off.disabled = byRun;
  }
}

class Quantity extends Row {
  constructor(...given) {
    super(...given);
    const {name, unit, choices, readable} = this.parameter;
    this.input = h('input', {
      'aria-label': name,
      spellcheck: false,
      autocomplete: 'off',
      placeholder: '–',
      oninput: () => this.input.classList.add('edited'),
      onblur: () => this.revert(),
      onkeydown: (event) => this.press(event),
    });
    const jogging = name.endsWith('.wavelength') ? wavelengthSteps : stepsByUnit[unit];
    this.canJog = readable && (Boolean(jogging) || unit === 's');
    if (!this.canJog) {
      this.control.append(this.input);
      return;
    }
    const [less, more] = jogging ? ['−', '+'] : ['÷2', '×2'];
    const button = (text, way, word) =>
      h('button', {'aria-label': `${name} ${word}`, onclick: () => this.jog(way)}, text);
    this.control.append(h('div.stepper', button(less, -1, 'down'), this.input, button(more, 1, 'up')));
    if (jogging) {
      this.step = setOptions(
        h('select.step', {'aria-label': `${name} step`, title: 'Step'}),
        jogging.steps.map((step) => [step, quantity(step, unit)]),
        sessionStorage[`step ${name}`] ?? jogging.usual,
      );
      this.step.onchange = () => (sessionStorage[`step ${name}`] = this.step.value);
      this.control.append(this.step);
    } else if (choices.includes('auto')) {
      this.control.append(h('button.step', {onclick: () => this.change(() => ({text: 'auto'}))}, 'auto'));
    }
  }

  /** A long stage keeps to millimetres, so that a jog does not change the unit under one's eyes. */
  textOf(value) {
    const {name, unit, low, high} = this.parameter;
    if (name.endsWith('.wavelength') && value.number !== undefined) return `${rounded(value.number * 1e9, 7)} nm`;
    const isLongStage = unit === 'm' && high - low >= 1e-3 && high - low < Infinity && value.number !== undefined;
    return isLongStage ? `${Number((value.number * 1e3).toFixed(5))} mm` : valueText(value, 6);
  }

  show(value) {
    this.text = this.input.title = this.textOf(value);
    // Neither typing nor a selection is overwritten.
    const {input} = this;
    const inUse =
      input.classList.contains('edited') || (input.matches(':focus') && input.selectionEnd > input.selectionStart);
    if (!inUse && input.value !== this.text) input.value = this.text;
  }

  revert() {
    this.input.classList.remove('edited');
    this.input.value = this.text ?? '';
  }

  settled(value) {
    if (this.target) this.target.found = value.number;
    this.text = this.textOf(value);
    this.revert();
  }

  press(event) {
    const way = {ArrowUp: 1, ArrowDown: -1}[event.key];
    const coarser = {PageUp: 1, PageDown: -1}[event.key];
    if (event.key === 'Enter' && this.input.classList.contains('edited')) {
      this.target = null;
      this.change(() => ({text: this.input.value}));
    } else if (event.key === 'Escape') {
      this.revert();
      tell(this.refusal, '');
    } else if (way && this.canJog) {
      this.jog(way);
    } else if (coarser && this.step) {
      this.step.selectedIndex = Math.max(0, Math.min(this.step.length - 1, this.step.selectedIndex + coarser));
      this.step.onchange();
    } else {
      return;
    }
    event.preventDefault();
  }

  jog(way) {
    this.change(async () => {
      const {name, unit} = this.parameter;
      const {number = automatic.get(name)} = await call('Bench/Get', {parameter: name});
      if (number === undefined) throw new Error(`${name} is not one number now. Type a value.`);
      // From the last target while nothing else has moved it, so that steps below its resolution add up.
      const from = this.target?.found === number ? this.target.asked : number;
      const next = this.step ? from + way * this.step.value : from * 2 ** way;
      const isZero = this.step && Math.abs(next) < 1e-6 * this.step.value;
      this.target = {asked: isZero ? 0 : Number(next.toPrecision(13))};
      return {number: this.target.asked, unit};
    });
  }
}

/** `onValue(parameter, value)` hears of each read-back. */
export function parameterRow(parameter, device, onValue) {
  const label = device ? parameter.name.slice(device.name.length + 1) : parameter.name;
  if (parameter.settable && parameter.numeric) return new Quantity(parameter, label, onValue);
  if (label === 'pattern' && device?.kinds.includes('projector')) return new Pattern(parameter, label, onValue, device);
  if (!parameter.settable || parameter.choices.length === 0) return new Reading(parameter, label, onValue);
  const isGate =
    (label === 'emission' && device?.kinds.includes('source')) ||
    (label === 'open' && device?.kinds.includes('shutter'));
  return new Choice(parameter, label, onValue, isGate);
}
