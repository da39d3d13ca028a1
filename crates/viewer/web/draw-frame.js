// Drawing what lies around the boxes: the ruler, gaps in the recording, the selection and its arrows.

import { drawText, extent } from './draw-lanes.js';
import { formatMoment, formatTime } from './format.js';
import { gapsOf } from './rows.js';

/** @typedef {import('./draw-lanes.js').Pen} FramePen */

export const RULER_HEIGHT = 24;
const TICK_DISTANCE = 130;

/** @type {Record<Gap['reason'], string>} */
export const GAP_TEXTS = {
  paused: 'paused',
  dropped: 'dropped by the flight recorder',
  damaged: 'lost: the file is damaged here',
  stopped: 'lost: recording had stopped',
};

/**
 * Round times within the view, and the step between them.
 * @param {FramePen} pen
 */
function ticks({ view }) {
  const least = Math.max(1, (view.span * TICK_DISTANCE) / view.width);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
  const first = Math.floor(view.from / step);
  return { step, times: Array.from({ length: Math.ceil(view.span / step) + 1 }, (_, index) => (first + index) * step) };
}

/**
 * @param {FramePen} pen
 * @param {Stretch | null} stretch
 */
export function drawRuler(pen, stretch) {
  const { context, view, palette } = pen;
  const { step, times } = ticks(pen);
  for (const ns of times) {
    const x = Math.round(view.x(ns));
    context.fillStyle = palette.line;
    context.fillRect(x, 4, 1, RULER_HEIGHT);
    context.fillStyle = palette.faint;
    if (x >= 0) context.fillText(formatMoment(ns, step), x + 5, RULER_HEIGHT / 2);
  }
  if (!stretch || stretch[1] < view.from || stretch[0] > view.to) return;
  const [left, width] = extent(pen, ...stretch);
  const text = formatTime(stretch[1] - stretch[0]);
  const textWidth = context.measureText(text).width + 12;
  const x = Math.min(Math.max(left + (width - textWidth) / 2, 0), view.width - textWidth);
  context.fillStyle = palette.accent;
  context.fillRect(left, RULER_HEIGHT - 3, width, 3);
  context.beginPath();
  context.roundRect(x, 3, textWidth, RULER_HEIGHT - 4, 4);
  context.fill();
  context.fillStyle = palette.paper;
  context.fillText(text, x + 6, RULER_HEIGHT / 2 + 1);
}

/**
 * @param {FramePen} pen
 * @param {number} height
 */
export function drawGrid(pen, height) {
  pen.context.fillStyle = pen.palette.shade;
  for (const ns of ticks(pen).times) pen.context.fillRect(Math.round(pen.view.x(ns)), 0, 1, height);
}

/**
 * Marks where a row's events are missing, and where its process ended badly.
 * @param {FramePen} pen
 * @param {import('./rows.js').ScreenRow} row
 * @param {number} top
 */
export function drawGaps(pen, row, top) {
  const { context, view, palette } = pen;
  const labelY = Math.min(Math.max(top, 0) + 13, top + row.height - 11);
  for (const gap of gapsOf(row)) {
    if (gap.to < view.from || gap.from > view.to) continue;
    const [left, width] = extent(pen, gap.from, gap.to);
    const colour = {
      paused: palette.warning,
      dropped: palette.faint,
      damaged: palette.danger,
      stopped: palette.danger,
    }[gap.reason];
    context.fillStyle = palette.hatch(colour);
    context.fillRect(left, top, width, row.height);
    context.fillStyle = colour;
    if (width < 3) context.fillRect(left, top, width, row.height);
    if (row.isProcess || gap.reason !== 'paused')
      drawTag(pen, GAP_TEXTS[gap.reason], Math.min(left + width, view.width) - 4, labelY, width - 8);
  }

  const { ending, end } = row.process;
  if (!ending || end < view.from || end > view.to) return;
  const [x] = extent(pen, end, end);
  context.fillStyle = ending === 'running' || ending === 'snapshot' ? palette.accent : palette.danger;
  context.fillRect(x - 1, top, 2, row.height);
  if (row.isProcess) drawTag(pen, ending, x - 4, labelY, x);
}

/**
 * A few words in the colour at hand, on a patch that ends at `right`.
 * @param {FramePen} pen
 * @param {string} text
 * @param {number} right
 * @param {number} y
 * @param {number} room
 */
function drawTag({ context, palette }, text, right, y, room) {
  const [colour, width] = [context.fillStyle, Math.min(context.measureText(text).width + 10, room)];
  if (width < 44) return;
  context.fillStyle = palette.paper;
  context.beginPath();
  context.roundRect(right - width, y - 8, width, 16, 3);
  context.fill();
  context.fillStyle = colour;
  drawText(context, text, right - width + 5, y, width - 9);
}

/**
 * @param {FramePen} pen
 * @param {Stretch} stretch
 * @param {number} height
 */
export function drawStretch(pen, stretch, height) {
  const { context } = pen;
  const [left, width] = extent(pen, ...stretch);
  context.fillStyle = pen.palette.accent;
  context.fillRect(left, 0, 1, height);
  context.fillRect(left + width - 1, 0, 1, height);
  context.globalAlpha = 0.1;
  context.fillRect(left, 0, width, height);
  context.globalAlpha = 1;
}

/**
 * Outlines an event and its polls, with arrows from what led to it and to what it led to.
 * @param {FramePen} pen
 * @param {Details} details
 * @param {(event: Reference) => [top: number, height: number] | undefined} place
 */
export function drawSelection(pen, details, place) {
  const { context, view, palette } = pen;
  const { event } = details;

  /** @type {(of: Reference, lineWidth: number) => void} */
  const outline = (of, lineWidth) => {
    const [top, height] = place(of) ?? [];
    if (top === undefined || height === undefined || of.start > view.to) return;
    const [left, width] = extent(pen, of.start, of.start + of.duration);
    const spare = Math.max(0, (details.kind === 'mark' ? 12 : 4) - width);
    context.lineWidth = lineWidth;
    context.strokeRect(left - spare / 2, top, width + spare - 1, height - 1);
  };
  /** @type {(from: Reference, to: Reference, head: number) => void} */
  const arrow = (from, to, head) => {
    const ends = [place(from), place(to)];
    if (!ends[0] || !ends[1]) return;
    const [x0, x1] = [to.origin ?? from.start, to.start].map((ns) => Math.min(Math.max(view.x(ns), -1e5), 1e5));
    // From edge to edge, so that it covers neither. Within one lane it bends below.
    const [[top0, height0], [top1, height1]] = [ends[0], ends[1]];
    const [y0, y1] = [top1 >= top0 ? top0 + height0 - 1 : top0, top1 > top0 ? top1 : top1 + height1 - 1];
    const [leaving, arriving] = [top1 >= top0 ? 1 : -1, top1 > top0 ? -1 : 1];
    const bend = Math.max(Math.abs(y1 - y0) / 2, 12);
    context.stroke(
      new Path2D(
        `M${x0} ${y0}C${x0} ${y0 + leaving * bend} ${x1} ${y1 + arriving * bend} ${x1} ${y1 + arriving * head}`,
      ),
    );
    context.fill(new Path2D(`M${x1} ${y1}l${-head / 2} ${arriving * head}h${head}z`));
  };

  context.strokeStyle = context.fillStyle = palette.ink;
  for (const poll of details.polls ?? []) outline(poll, 1);
  outline(event, 2);
  context.lineWidth = 1.25;
  const origin = details.cause ?? (event.origin == null || details.cause_name ? null : details.parent);
  if (origin) arrow(origin, event, 7);
  const effects = details.effects ?? [];
  const areMany = effects.length > 20;
  Object.assign(context, { globalAlpha: areMany ? 0.3 : 1, lineWidth: areMany ? 0.7 : 1.25 });
  for (const effect of effects) arrow(event, effect, areMany ? 0 : 7);
  context.globalAlpha = 1;
}
