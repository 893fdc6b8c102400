// From up to millions of points to what a screen can show.

export function extent(values, [low, high] = [Infinity, -Infinity]) {
  for (let row = 0; row < values.length; ++row) {
    if (values[row] < low) low = values[row];
    if (values[row] > high) high = values[row];
  }
  return [low, high];
}

/** The different values, in rising order; null if there are over `most`. */
export function levelsOf(values, most) {
  const levels = new Set();
  for (let row = 0, last = NaN; row < values.length; last = values[row++]) {
    if (values[row] !== last && !Number.isNaN(values[row]) && levels.add(values[row]).size > most) return null;
  }
  return [...levels].sort((a, b) => a - b);
}

/**
 * The points that `keep` lets through, in order of x. Of many it gives the lowest and the highest in each of `bins`
 * steps of `range`, so that no spike is lost.
 */
export function curve(x, y, keep, [low, high], bins) {
  const few = [];
  const [lowest, highest] = [new Int32Array(bins).fill(-1), new Int32Array(bins).fill(-1)];
  const scale = high > low ? bins / (high - low) : 0;
  for (let row = 0; row < x.length; ++row) {
    if (!(x[row] >= low && x[row] <= high) || !Number.isFinite(y[row]) || (keep && !keep(row))) continue;
    if (few.length <= 2 * bins) few.push(row);
    const bin = Math.min(bins - 1, Math.floor((x[row] - low) * scale));
    if (lowest[bin] < 0 || y[row] < y[lowest[bin]]) lowest[bin] = row;
    if (highest[bin] < 0 || y[row] > y[highest[bin]]) highest[bin] = row;
  }
  const thinned = few.length > 2 * bins;
  const rows = thinned ? [...new Set([...lowest, ...highest])].filter((row) => row >= 0) : few;
  return {thinned, rows: rows.sort((a, b) => x[a] - x[b])};
}

/** Cells along one side of a map: one for each value of an even sweep, and otherwise as many as are worth showing. */
function side(values, most) {
  const [low, high] = extent(values);
  const levels = levelsOf(values, most);
  const gaps = levels?.slice(1).map((level, index) => level - levels[index]) ?? [0];
  const cells = gaps.length === 0 ? 1 : Math.min(most, Math.round((high - low) / Math.min(...gaps)) + 1);
  const step = cells > 1 ? (high - low) / (cells - 1) : Math.abs(low) || 1;
  return {cells, low, step, from: low - step / 2, to: low + (cells - 0.5) * step};
}

/** The mean of `y` in each cell, with the top row first; NaN where there is no point. */
export function meanMap(x, up, y, most) {
  const [across, upward] = [side(x, most), side(up, most)];
  const sums = new Float64Array(across.cells * upward.cells);
  const counts = new Uint32Array(sums.length);
  const placeOf = (xValue, upValue) =>
    Math.round((xValue - across.low) / across.step) +
    across.cells * (upward.cells - 1 - Math.round((upValue - upward.low) / upward.step));
  for (let row = 0; row < y.length; ++row) {
    if (!Number.isFinite(x[row] + up[row] + y[row])) continue;
    const place = placeOf(x[row], up[row]);
    sums[place] += y[row];
    ++counts[place];
  }
  return {across, upward, placeOf, means: sums.map((sum, place) => sum / counts[place])};
}
