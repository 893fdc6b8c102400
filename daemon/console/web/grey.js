// Images are grey, the one palette that reads the same through any goggles.

/** An opaque pixel of ImageData, for a brightness from 0 to 1. */
export const grey = (share) => 0xff000000 | (0x010101 * Math.round(255 * Math.max(0, Math.min(1, share || 0))));

/** Gives `canvas` this size, and the pixels that `paint` writes into the array that it is handed. */
export function paintPixels(canvas, rows, columns, paint) {
  if (canvas.width !== columns || canvas.height !== rows) Object.assign(canvas, {width: columns, height: rows});
  const image = new ImageData(columns, rows);
  paint(new Int32Array(image.data.buffer));
  canvas.getContext('2d').putImageData(image, 0, 0);
}
