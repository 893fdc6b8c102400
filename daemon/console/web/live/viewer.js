// The camera's image, with zoom, pan and a cross. Places are in the frame's own pixels.
import {h} from '../dom.js';
import {grey, paintPixels} from '../grey.js';

const largestScale = 48;
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

/** The darkest level, and the place of the brightest that a neighbour bears out, so that no hot pixel counts. */
function survey(levels) {
  let least = levels[0];
  let most = 0;
  let peak = 0;
  for (let index = 1; index < levels.length; ++index) {
    const pair = Math.min(levels[index], levels[index - 1]);
    if (pair < least) least = pair;
    if (pair > most) {
      most = pair;
      peak = levels[index] > pair ? index : index - 1;
    }
  }
  return {least, peak, most: Math.min(levels[peak], 1.5 * most)};
}

/** Black and nearly white, so that it shows through goggles of any colour. */
function stripes() {
  const tile = h('canvas');
  paintPixels(tile, 6, 6, (pixels) =>
    pixels.forEach((_, index) => {
      pixels[index] = (index + Math.floor(index / 6)) % 6 < 3 ? 0xffb4beff : grey(0);
    }),
  );
  return tile.getContext('2d').createPattern(tile, 'repeat');
}

export class Viewer {
  /** `changed` is called when the zoom or the cross has. */
  constructor(signal, {rows, columns}, changed) {
    Object.assign(this, {rows, columns, changed, zoom: 1, contrast: 'auto', picture: null});
    this.centre = {x: columns / 2, y: rows / 2};
    this.cross = {...this.centre};
    this.pixels = h('canvas');
    this.stripes = stripes();
    this.canvas = h('canvas.viewer', {tabIndex: 0, role: 'img', 'aria-label': 'The camera’s image'});
    this.listen();
    const resized = new ResizeObserver(([{contentRect}]) => {
      this.canvas.width = contentRect.width * devicePixelRatio;
      this.canvas.height = contentRect.height * devicePixelRatio;
      this.draw();
    });
    resized.observe(this.canvas);
    signal.addEventListener('abort', () => resized.disconnect());
  }

  get fit() {
    return Math.min(this.canvas.width / this.columns, this.canvas.height / this.rows) || 1;
  }

  /** The canvas's pixels for one of the frame's. */
  get scale() {
    return this.fit * this.zoom;
  }

  /** What to ask of Live.View. */
  region() {
    const span = (centre, size, whole) => {
      const from = Math.floor(clamp(centre - size / 2 / this.scale, 0, whole - 1));
      return [from, Math.ceil(clamp(centre + size / 2 / this.scale + 1, from + 1, whole)) - from];
    };
    const [left, columns] = span(this.centre.x, this.canvas.width, this.columns);
    const [top, rows] = span(this.centre.y, this.canvas.height, this.rows);
    return {top, left, rows, columns, side: Math.ceil(Math.max(rows, columns) * this.scale)};
  }

  show(picture) {
    this.picture = picture;
    const {levels, clipped, rows, columns, full_scale: full} = picture;
    const {least, most, peak} = survey(levels);
    this.peak = peak;
    // Mere noise is not stretched into a bright field.
    this.range = this.contrast === 'full' ? [0, full] : [least, Math.round(Math.max(most, least + full / 40))];
    const [black, white] = this.range;
    const curve =
      this.contrast === 'log' ? (share) => Math.log1p(100 * Math.max(0, share)) / Math.log1p(100) : (share) => share;
    const shades = new Int32Array(white + 1).map((_, level) => grey(curve((level - black) / (white - black))));
    paintPixels(this.pixels, rows, columns, (pixels) => {
      for (let index = 0; index < levels.length; ++index) pixels[index] = shades[Math.min(levels[index], white)];
      // Left clear, for the stripes to show through.
      for (let index = clipped.indexOf(1); index >= 0; index = clipped.indexOf(1, index + 1)) pixels[index] = 0;
    });
    this.draw();
  }

  draw() {
    const {canvas, picture, scale} = this;
    const context = canvas.getContext('2d');
    context.clearRect(0, 0, canvas.width, canvas.height);
    if (!picture) return;
    const across = (x) => canvas.width / 2 + (x - this.centre.x) * scale;
    const down = (y) => canvas.height / 2 + (y - this.centre.y) * scale;
    const size = picture.bin * scale;
    context.imageSmoothingEnabled = size < 1;
    const box = [across(picture.left), down(picture.top), picture.columns * size, picture.rows * size].map(Math.round);
    context.fillStyle = this.stripes;
    if (picture.clipped.length > 0) context.fillRect(...box);
    context.drawImage(this.pixels, ...box);

    // Open in the middle, so that it hides nothing of what it marks.
    const [x, y] = [Math.round(across(this.cross.x)), Math.round(down(this.cross.y))];
    const gap = 10 * devicePixelRatio;
    for (const [colour, shift] of [
      ['#0008', 1],
      ['#fff7', 0],
    ]) {
      context.fillStyle = colour;
      context.fillRect(across(0), y + shift, x - gap - across(0), 1);
      context.fillRect(x + gap, y + shift, across(this.columns) - x - gap, 1);
      context.fillRect(x + shift, down(0), 1, y - gap - down(0));
      context.fillRect(x + shift, y + gap, 1, down(this.rows) - y - gap);
    }
  }

  update() {
    this.zoom = clamp(this.zoom, 1, Math.max(1, largestScale / this.fit));
    for (const [name, size, whole] of [
      ['x', this.canvas.width, this.columns],
      ['y', this.canvas.height, this.rows],
    ]) {
      const reach = Math.min(size / this.scale, whole) / 2;
      this.centre[name] = clamp(this.centre[name], reach, whole - reach);
      this.cross[name] = Math.floor(clamp(this.cross[name], 0, whole - 1)) + 0.5;
    }
    this.draw();
    this.changed();
  }

  /** The point `about` stays where it is on the screen. By default the cross comes to the middle. */
  zoomBy(factor, about) {
    const before = this.zoom;
    this.zoom = clamp(before * factor, 1, Math.max(1, largestScale / this.fit));
    for (const name of ['x', 'y']) {
      this.centre[name] = about
        ? about[name] + ((this.centre[name] - about[name]) * before) / this.zoom
        : this.cross[name];
    }
    this.update();
  }

  crossToPeak() {
    if (!this.picture) return;
    const {top, left, bin, columns} = this.picture;
    this.cross = {
      x: left + ((this.peak % columns) + 0.5) * bin,
      y: top + (Math.floor(this.peak / columns) + 0.5) * bin,
    };
    this.update();
  }

  listen() {
    const {canvas} = this;
    const place = ({offsetX, offsetY}) => ({
      x: this.centre.x + (offsetX * devicePixelRatio - canvas.width / 2) / this.scale,
      y: this.centre.y + (offsetY * devicePixelRatio - canvas.height / 2) / this.scale,
    });
    let grip = null;
    canvas.onwheel = (event) => {
      event.preventDefault();
      this.zoomBy(2 ** clamp(-event.deltaY / 240, -0.5, 0.5), place(event));
    };
    canvas.onpointerdown = (event) => {
      grip = {...place(event), start: event, dragged: false};
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      if (!grip) return;
      grip.dragged ||= Math.hypot(event.x - grip.start.x, event.y - grip.start.y) > 4;
      if (!grip.dragged) return;
      const now = place(event);
      this.centre = {x: this.centre.x + grip.x - now.x, y: this.centre.y + grip.y - now.y};
      this.update();
    };
    canvas.onpointercancel = () => (grip = null);
    canvas.onpointerup = (event) => {
      if (grip && !grip.dragged) this.cross = place(event);
      grip = null;
      this.update();
    };
    canvas.onkeydown = (event) => {
      const [name, way] =
        {ArrowLeft: ['x', -1], ArrowRight: ['x', 1], ArrowUp: ['y', -1], ArrowDown: ['y', 1]}[event.key] ?? [];
      if (!name) return;
      event.preventDefault();
      if (event.shiftKey) this.centre[name] += (way * 60) / this.scale;
      else this.cross[name] += way * (this.picture?.bin ?? 1);
      this.update();
    };
  }
}
