// The strip that shows the whole trace, as the rate at which events began, and where the view is in it.

import { element, followDrag, prepareCanvas } from './dom.js';

const OVERVIEW_HEIGHT = 40;
const BAR_WIDTH = 3;
/** The view can be grasped even when it is narrower than this. */
const GRIP_WIDTH = 6;

export class Overview {
  canvas = element('canvas', {
    className: 'overview',
    title: 'Events over the whole trace. Drag across it to zoom, or drag the window.',
  });

  /** @param {import('./viewport.js').Viewport} view */
  constructor(view) {
    this.view = view;
    this.canvas.onpointerdown = (press) => this.#drag(press);
    this.canvas.ondblclick = () => view.showWhole();
  }

  /** @param {number} ns */
  #x(ns) {
    return ((ns - this.view.start) / (this.view.end - this.view.start)) * this.view.width;
  }

  /** @param {PointerEvent} press */
  #drag(press) {
    const { view } = this;
    const { from, to, span } = view;
    const perPixel = (view.end - view.start) / view.width;
    const pressed = view.start + press.offsetX * perPixel;
    const isOnWindow =
      !view.isWhole && press.offsetX > this.#x(from) - GRIP_WIDTH && press.offsetX < this.#x(to) + GRIP_WIDTH;
    followDrag(
      press,
      (_, dx) => {
        const reached = view.withinTrace(pressed + dx * perPixel);
        if (isOnWindow) view.show(from + dx * perPixel, to + dx * perPixel);
        else view.show(Math.min(pressed, reached), Math.max(pressed, reached));
      },
      (hasMoved) => {
        if (!hasMoved) view.show(pressed - span / 2, pressed + span / 2);
      },
    );
  }

  /**
   * @param {Layout['overview']} overview
   * @param {import('./palette.js').Palette} palette
   * @param {Stretch | null} stretch
   */
  draw({ start, step, counts }, palette, stretch) {
    const { width, from, to, isWhole } = this.view;
    const context = prepareCanvas(this.canvas, width, OVERVIEW_HEIGHT);
    // A whole number of steps to a bar, so that an even rate looks even.
    const joined = Math.ceil(BAR_WIDTH / (this.#x(start + step) - this.#x(start)));
    const bars = Array.from({ length: Math.ceil(counts.length / joined) }, (_, bar) =>
      counts.slice(bar * joined, (bar + 1) * joined).reduce((sum, count) => sum + count),
    );
    const most = Math.max(1, ...bars);
    const edge = (/** @type {number} */ bar) => Math.round(this.#x(start + bar * joined * step));
    context.fillStyle = palette.accent;
    context.globalAlpha = 0.55;
    bars.forEach((count, bar) => {
      // A square root keeps the quiet parts in sight.
      const height = Math.ceil((OVERVIEW_HEIGHT - 5) * Math.sqrt(count / most));
      context.fillRect(edge(bar), OVERVIEW_HEIGHT - height, edge(bar + 1) - edge(bar), height);
    });

    const [left, right] = [this.#x(from), Math.max(this.#x(to), this.#x(from) + 1)];
    context.globalAlpha = 0.65;
    context.fillStyle = palette.shade;
    context.fillRect(0, 0, left, OVERVIEW_HEIGHT);
    context.fillRect(right, 0, width - right, OVERVIEW_HEIGHT);
    context.globalAlpha = 1;
    context.fillStyle = context.strokeStyle = palette.accent;
    if (!isWhole) context.strokeRect(left, 0.5, right - left, OVERVIEW_HEIGHT - 1);
    if (stretch) context.fillRect(this.#x(stretch[0]), 0, Math.max(2, this.#x(stretch[1]) - this.#x(stretch[0])), 3);
  }
}
