// Drawing one lane's boxes.
//
// Where events lie too close to be told apart, the shade tells how much of the time they take. One that is much longer than
// the rest has a bar in a strong colour, whose height is its share of the longest such. So a rare slow call stands out at any zoom.

import { boxBusy, boxCount, boxEnd, boxKind, boxStart, isUnfinished } from './boxes.js';
import { formatTime } from './format.js';
import { SHADES } from './palette.js';

/** A narrower box is not told from its neighbours. */
const DENSE_WIDTH = 5;
const MIN_LABEL_WIDTH = 22;
const MIN_LABEL_HEIGHT = 14;
/** A box has a bar if its longest event takes this many times as long as those of nine boxes in ten. */
const OUTLIER_FACTOR = 4;

/**
 * @typedef {object} Pen
 * @property {CanvasRenderingContext2D} context
 * @property {import('./viewport.js').Viewport} view
 * @property {import('./palette.js').Palette} palette
 * @property {((name: string) => boolean) | null} isSought What a search is for. All else is drawn pale.
 */

/**
 * The left edge and the width of a stretch: at least a pixel, and not far off the screen.
 * @param {Pen} pen
 * @param {number} from
 * @param {number} to
 */
export function extent({ view }, from, to) {
  const [left, right] = [from, to].map((ns) => Math.round(Math.min(Math.max(view.x(ns), -8), view.width + 8)));
  return [Math.min(left, from <= view.to ? view.width - 1 : left), Math.max(right - left, 1)];
}

/**
 * @param {Pen} pen
 * @param {LaneBoxes} lane
 * @param {number} top
 * @param {number} laneHeight
 */
export function drawLane(pen, { boxes, names }, top, laneHeight) {
  const { context, view, palette } = pen;
  const height = laneHeight > 4 ? laneHeight - 1 : laneHeight;
  const visible = boxes.filter((box) => boxEnd(box) >= view.from && boxStart(box) <= view.to);
  if (visible.length && boxKind(visible[0]) === 'mark') return drawMarks(pen, { boxes: visible, names }, top, height);

  const pixel = view.span / view.width;
  let colour = '';
  visible.forEach((box, index) => {
    const [from, to, name] = [boxStart(box), boxEnd(box), names[box[2]]];
    const [left, width] = extent(pen, from, to);
    const [before, after] = [visible[index - 1], visible[index + 1]];
    const isAlone =
      (!before || from - boxEnd(before) > DENSE_WIDTH * pixel) &&
      (!after || boxStart(after) - to > DENSE_WIDTH * pixel);
    const share = Math.min(1, boxBusy(box) / Math.max(to - from, pixel));
    const colours = palette.of(name);
    let wanted = colours.shades[Math.round(Math.sqrt(share) * (SHADES - 2)) + 1];
    if (pen.isSought && !pen.isSought(name)) wanted = palette.line;
    else if (width < 3 && (isAlone || pen.isSought)) wanted = colours.strong;
    if (wanted !== colour) context.fillStyle = colour = wanted;
    context.fillRect(left, top, width > 3 && boxCount(box) === 1 ? width - 1 : width, height);
  });
  for (const box of visible) {
    if (box[1] >= DENSE_WIDTH * pixel || isUnfinished(box)) decorate(pen, box, names[box[2]], top, height);
  }
  drawOutliers(pen, { boxes: visible.filter((box) => box[1] < MIN_LABEL_WIDTH * pixel), names }, top, height);
}

/**
 * The bars, among boxes that are too narrow for a label.
 * @param {Pen} pen
 * @param {LaneBoxes} lane
 * @param {number} top
 * @param {number} height
 */
function drawOutliers(pen, { boxes, names }, top, height) {
  const durations = Float64Array.from(boxes, (box) => box[1]).sort();
  const [usual, longest] = [durations[Math.floor(0.9 * durations.length)], durations[durations.length - 1]];
  if (!(usual < (2 * pen.view.span) / pen.view.width)) return;
  for (const box of boxes) {
    const bar = Math.round((height * box[1]) / longest);
    if (box[1] < OUTLIER_FACTOR * usual || !(bar >= 2) || (pen.isSought && !pen.isSought(names[box[2]]))) continue;
    const [left, width] = extent(pen, box[0], box[0] + box[1]);
    pen.context.fillStyle = pen.palette.of(names[box[2]]).strong;
    pen.context.fillRect(left, top + height - bar, Math.max(width, 2), bar);
  }
}

/**
 * What only a wide event has room for.
 * @param {Pen} pen
 * @param {Box} box
 * @param {string} name
 * @param {number} top
 * @param {number} height
 */
function decorate(pen, box, name, top, height) {
  const { context, palette } = pen;
  const [left, width] = extent(pen, box[0], box[0] + box[1]);
  const isPale = pen.isSought && !pen.isSought(name);
  if (boxCount(box) > 1 && !isPale) {
    context.fillStyle = palette.of(name).fill;
    context.fillRect(left, top, width, height);
  }
  if (isUnfinished(box)) {
    context.fillStyle = palette.hatch(palette.danger);
    context.fillRect(left, top, width, height);
    context.fillStyle = palette.danger;
    context.fillRect(left + width - 2, top, 2, height);
  }
  const x = Math.max(left, 0) + 4;
  const room = Math.min(left + width, pen.view.width) - x - 3;
  if (room < MIN_LABEL_WIDTH || height < MIN_LABEL_HEIGHT) return;
  context.fillStyle = isPale ? palette.faint : palette.ink;
  const used = drawText(context, name, x, top + height / 2, room);
  const figure = formatTime(box[1]) + (isUnfinished(box) ? ', unfinished' : '');
  if (used + 8 + context.measureText(figure).width <= room) {
    context.globalAlpha = 0.7;
    context.fillText(figure, x + used + 8, top + height / 2 + 0.5);
    context.globalAlpha = 1;
  }
}

/**
 * Draws as much of a text as fits, and gives the width that it has taken.
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {number} x
 * @param {number} y
 * @param {number} room
 */
export function drawText(context, text, x, y, room) {
  const { width } = context.measureText(text);
  const letters = Math.floor((text.length * (room - 8)) / width);
  if (width > room && letters < 2) return room;
  context.fillText(width <= room ? text : `${text.slice(0, letters)}…`, x, y + 0.5, room);
  return Math.min(width, room);
}

/**
 * @param {Pen} pen
 * @param {LaneBoxes} lane
 * @param {number} top
 * @param {number} height
 */
function drawMarks({ context, view, palette, isSought }, { boxes, names }, top, height) {
  const [middle, radius] = [top + height / 2, Math.min(height / 2, 5)];
  boxes.forEach((box, index) => {
    const [x, name] = [view.x(box[0]), names[box[2]]];
    context.fillStyle = isSought && !isSought(name) ? palette.line : palette.of(name).strong;
    context.beginPath();
    for (const [dx, dy] of [
      [-1, 0],
      [0, -1],
      [1, 0],
      [0, 1],
    ])
      context.lineTo(x + dx * radius, middle + dy * radius);
    context.fill();
    const room = view.x(boxes[index + 1]?.[0] ?? view.to) - x - 16;
    context.fillStyle = palette.faint;
    if (room >= MIN_LABEL_WIDTH && height >= MIN_LABEL_HEIGHT) drawText(context, name, x + 8, middle, room);
  });
}

/**
 * Each value holds until the next. Samples that share a pixel are drawn from their least to their greatest.
 * @param {Pen} pen
 * @param {LaneBoxes} lane
 * @param {import('./rows.js').ScreenRow} row
 * @param {number} top
 */
export function drawCounter(pen, { boxes }, { track, process, laneHeight }, top) {
  const { context, palette } = pen;
  const [least, greatest] = [Math.min(0, track?.values?.[0] ?? 0), Math.max(0, track?.values?.[1] ?? 0)];
  const y = (/** @type {number} */ value) =>
    Math.round(top + (laneHeight - 1) * (1 - (value - least) / (greatest - least || 1)));
  const colours = palette.of(track?.title ?? '');
  let previous = boxes[0]?.[10];
  boxes.forEach((box, index) => {
    const [low, high, last] = [box[8], box[9], box[10]];
    if (low == null || high == null || last == null) return;
    const next = boxes[index + 1];
    const [left, width] = extent(pen, boxStart(box), next ? boxStart(next) : Math.max(process.end, boxEnd(box)));
    context.fillStyle = colours.shades[1];
    context.fillRect(left, y(last), width, y(0) - y(last));
    context.fillStyle = colours.strong;
    context.fillRect(left, y(last), width, 1.5);
    const [upper, lower] = [y(Math.max(high, previous ?? high)), y(Math.min(low, previous ?? low))];
    context.fillRect(left, upper, extent(pen, boxStart(box), boxEnd(box))[1], lower - upper + 1);
    previous = last;
  });
}
