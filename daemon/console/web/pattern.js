// A projector's patterns, as Bench.Show takes them. The daemon checks their size and their levels.
import {base64} from './link.js';

const chunk = async (rows, columns, levels) => ({
  rows,
  columns,
  dtype: 'uint8',
  data: await base64(new Blob([levels])),
});

/** Every mirror at `level`, which is 0 or 1. */
export const evenPattern = ({rows, columns}, level) => chunk(rows, columns, new Uint8Array(rows * columns).fill(level));

export async function patternIn(file, projector) {
  const image = await createImageBitmap(file, {colorSpaceConversion: 'none'}).catch(() => {
    throw new Error(`The browser cannot read ${file.name}. Save it as PNG or BMP, or name it in a plan.`);
  });
  const {width, height} = image;
  if (width * height > projector.rows * projector.columns) {
    throw new Error(`${file.name} has more pixels than the ${projector.columns} × ${projector.rows} mirrors.`);
  }
  const context = new OffscreenCanvas(width, height).getContext('2d');
  context.drawImage(image, 0, 0);
  const {data} = context.getImageData(0, 0, width, height);
  const levels = new Uint8Array(width * height);
  for (let pixel = 0; pixel < levels.length; ++pixel) {
    const red = 4 * pixel;
    if (data[red] !== data[red + 1] || data[red] !== data[red + 2] || data[red + 3] !== 255) {
      throw new Error(`${file.name} has colours or transparency. Make it black and white.`);
    }
    levels[pixel] = data[red];
  }
  return chunk(height, width, levels);
}
