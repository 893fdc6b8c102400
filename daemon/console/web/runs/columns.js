// A few columns of a run, which grow as its points arrive.
import {call} from '../link.js';
import {quantity} from '../units.js';

const mostRows = 2_000_000;
const rowsAtOnce = 100_000;
const callsAtOnce = 4;

const gcd = (a, b) => (b === 0 ? a : gcd(b, a % b));

/** It shares no factor with the sweep's sizes, or the sample would hold only some columns of a raster. */
function strideFor(points, sweep) {
  let stride = 2 ** Math.max(0, Math.ceil(Math.log2(points / mostRows)));
  while (sweep.some(({size}) => size > 0 && gcd(size, stride) > 1)) ++stride;
  return stride;
}

/** One that holds any text is all text: its values are then places in `labels`. */
class Column {
  constructor(unit) {
    Object.assign(this, {unit, room: new Float64Array(0), values: new Float64Array(0), labels: new Map()});
  }

  place(text) {
    if (!this.labels.has(text)) this.labels.set(text, this.labels.size);
    return this.labels.get(text);
  }

  append(numbers, {texts = [], rows = []} = {}) {
    const asText = (number) => (Number.isNaN(number) ? NaN : this.place(quantity(number, this.unit, 7)));
    if (texts.length > 0 && this.labels.size === 0) this.values.set(this.values.map(asText));
    if (texts.length + this.labels.size > 0) {
      numbers = numbers.map((number, row) => (rows[row] ? this.place(texts[rows[row] - 1]) : asText(number)));
    }
    const length = this.values.length + numbers.length;
    if (length > this.room.length) {
      this.room = new Float64Array(2 * length);
      this.room.set(this.values);
    }
    this.room.set(numbers, this.values.length);
    this.values = this.room.subarray(0, length);
  }
}

export class Columns {
  /** `wanted` have a name, a role and a unit; the role 'point' stands for the points' numbers. */
  constructor(run, sweep, wanted) {
    Object.assign(this, {run, sweep, wanted, stride: 0});
  }

  get rows() {
    return this.columns[0].values.length;
  }

  /** Reads up to this many points. False if there was nothing new. */
  async extend(points) {
    const stride = strideFor(points, this.sweep);
    const afresh = stride !== this.stride;
    if (afresh) Object.assign(this, {stride, read: 0, columns: this.wanted.map(({unit}) => new Column(unit))});
    if (this.read >= points) return afresh;
    const stored = this.wanted.filter(({role}) => role !== 'point');
    const request = {run: this.run, stride, columns: stored.map(({name, role}) => ({name, role}))};
    const coming = [];
    for (let first = this.read; this.read < points; ) {
      for (; first < points && coming.length < callsAtOnce; first += rowsAtOnce * stride) {
        const end = Math.min(points, first + rowsAtOnce * stride);
        coming.push({end, reply: call('Console/ReadColumns', {...request, first, end})});
        coming.at(-1).reply.catch(() => {});
      }
      const {end, reply} = coming.shift();
      const {rows, numbers, labels} = await reply;
      this.wanted.forEach((column, index) => {
        const place = stored.indexOf(column);
        this.columns[index].append(new Float64Array(numbers, 8 * rows * (place + 1), rows), labels[place]);
      });
      this.read = end;
    }
    return true;
  }
}
