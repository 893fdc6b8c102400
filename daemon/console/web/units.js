// Showing numbers. What people type is read by the daemon alone.

export const degree = Math.PI / 180;

const prefixes = ['f', 'p', 'n', 'µ', 'm', '', 'k', 'M', 'G', 'T'];

/** `unit` with each prefix from `first` to `last`, and their sizes, where `unit` itself has `size`. */
const prefixed = (unit, first, last, size = 1) =>
  prefixes
    .map((prefix, index) => [prefix + unit, size * 1000 ** (index - prefixes.indexOf(''))])
    .slice(prefixes.indexOf(first), prefixes.indexOf(last) + 1);

// By SI unit, as in common/units.cpp. Any other is shown as it is stored.
const units = {
  m: prefixed('m', 'n', ''),
  s: prefixed('s', 'f', ''),
  W: prefixed('W', 'p', ''),
  V: prefixed('V', 'n', ''),
  A: prefixed('A', 'p', ''),
  Hz: prefixed('Hz', '', 'T'),
  B: prefixed('B', '', 'T'),
  J: prefixed('J', 'f', ''),
  Pa: prefixed('Pa', '', 'M'),
  ohm: prefixed('Ω', '', 'G'),
  'm/s': prefixed('m/s', 'µ', ''),
  'W/m': prefixed('W/nm', 'p', '', 1e9),
  'W/m2': prefixed('W/cm²', 'n', '', 1e4),
  m2: prefixed('m²', 'µ', '').map(([symbol, size]) => [symbol, size ** 2]),
  '/m2': [['/mm²', 1e6]],
  rad: [['deg', degree]],
  'rad/s': [['deg/s', degree]],
  1: [['%', 0.01]],
};
const usual = {m: 1e-6, s: 1e-3, W: 1e-3, J: 1e-6, m2: 1e-6, 'm/s': 1e-3, 'W/m': 1e6, 'W/m2': 10};

/** The symbol and size of the unit in which people would read `value`, whose SI unit is `unit`. */
export function unitFor(value, unit) {
  const choices = units[unit] ?? [[unit, 1]];
  const magnitude = Math.abs(value) || (usual[unit] ?? 1);
  return choices.findLast(([, size]) => magnitude >= size * (1 - 1e-9)) ?? choices[0];
}

export const rounded = (number, digits) => String(Number(number.toPrecision(digits)));

export function quantity(value, unit = '', digits = 4) {
  if (!Number.isFinite(value)) return '–';
  const [symbol, size] = unitFor(value, unit);
  return `${rounded(value / size, digits)} ${symbol}`.trim();
}

/** With trailing zeros, so that a figure which is being watched keeps its width. */
export function steady(value, unit = '') {
  const [symbol, size] = unitFor(value, unit);
  const number = value / size;
  return `${Math.abs(number) >= 1e4 ? Math.round(number) : number.toPrecision(4)} ${symbol}`.trim();
}

/** Of the API's Value. */
export const valueText = (value, digits) =>
  value.number === undefined ? (value.text ?? '') : quantity(value.number, value.unit, digits);

export function limitsText({low, high, unit}) {
  const [from, to] = [low, high].map((limit) => quantity(limit, unit));
  const start = low === 0 || from.split(' ')[1] === to.split(' ')[1] ? from.split(' ')[0] : from;
  if (Number.isFinite(low)) return Number.isFinite(high) ? `${start} to ${to}` : `from ${from}`;
  return Number.isFinite(high) ? `up to ${to}` : '';
}

export const count = (number) => number.toLocaleString('en');
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? '' : 's'}`;

export function duration(seconds) {
  if (seconds < 1) return 'under 1 s';
  if (seconds < 100) return `${Math.round(seconds)} s`;
  const minutes = Math.round(seconds / 60);
  if (minutes < 100) return `${minutes} min`;
  return minutes < 48 * 60 ? `${Math.floor(minutes / 60)} h ${minutes % 60} min` : `${Math.round(minutes / 1440)} days`;
}

export function age(since1970) {
  const seconds = Date.now() / 1000 - since1970;
  return seconds < 100 ? 'just now' : `${duration(seconds)} ago`;
}

/** In local time: "2027-01-02 13:05". */
export const moment = (since1970, timeStyle = 'short') =>
  since1970 ? new Date(since1970 * 1000).toLocaleString('sv', {dateStyle: 'short', timeStyle}) : '–';
