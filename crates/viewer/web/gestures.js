// The timeline's mouse, trackpad and keys.

import { boxBusy, boxCount, boxEnd, boxKind, boxNear, boxStart, isUnfinished } from './boxes.js';
import { arrowStep, element, fill, followDrag } from './dom.js';
import { GAP_TEXTS } from './draw-frame.js';
import { counted, formatNumber, formatTime } from './format.js';
import { gapsOf } from './rows.js';

/** What a press of W, A, S or D does at once, and then in each second that it is held, in e-folds or in widths. */
const KEY_STEP = { zoom: 0.2, pan: 0.06 };
const KEY_RATE = { zoom: 3.5, pan: 1.2 };
const HELD_AFTER_MS = 120;

/**
 * @typedef {object} GestureTarget
 * @property {import('./timeline.js').Timeline} timeline
 * @property {(address: EventAddress | null) => Promise<void>} select
 * @property {(stretch: Stretch | null) => void} setStretch
 */

export class Gestures {
  #tooltip = document.body.appendChild(element('div', { className: 'tooltip', hidden: true }));
  /** Where the pointer is over the timeline, which keys zoom about. @type {number | null} */
  #pointerX = null;
  /** The codes of the keys that are down. @type {Set<string>} */
  #held = new Set();

  /**
   * @param {GestureTarget} target
   * @param {boolean} isInDocument Whether the wheel must scroll the page until the timeline has the focus.
   */
  constructor(target, isInDocument) {
    this.target = target;
    const { timeline } = target;
    const { canvas, ruler } = timeline;
    for (const surface of [canvas, ruler]) {
      surface.addEventListener(
        'wheel',
        (event) => {
          if (!isInDocument || event.ctrlKey || document.activeElement === canvas) this.#wheel(event);
        },
        { passive: false },
      );
    }
    ruler.onpointerdown = (press) => this.#dragStretch(press);
    canvas.onpointerdown = (press) => {
      if (press.button === 0 && press.shiftKey) this.#dragStretch(press);
      else if (press.button === 0) this.#dragView(press);
    };
    canvas.ondblclick = ({ offsetX, offsetY }) => {
      const box = timeline.hit(offsetX, offsetY)?.box;
      if (box) timeline.view.frame(box[0], box[1]);
    };
    canvas.onpointermove = (event) => this.#hover(event);
    canvas.onpointerleave = () => {
      this.#pointerX = null;
      this.#tooltip.hidden = true;
    };
    canvas.onkeydown = (event) => this.#moveSelection(event);
    addEventListener('keydown', (event) => this.#press(event));
    addEventListener('keyup', ({ code }) => this.#held.delete(code));
    addEventListener('blur', () => this.#held.clear());
  }

  /**
   * A trackpad's pinch comes as the wheel with Ctrl, in small steps.
   * @param {WheelEvent} event
   */
  #wheel(event) {
    event.preventDefault();
    this.#tooltip.hidden = true;
    const { view } = this.target.timeline;
    const [dx, dy] = [event.deltaX, event.deltaY].map((delta) => delta * (event.deltaMode ? 30 : 1));
    if (event.shiftKey || Math.abs(dx) > Math.abs(dy)) view.pan(dx || dy);
    else view.zoom(event.offsetX, Math.exp(Math.max(-0.5, Math.min(0.5, dy * (event.ctrlKey ? 0.01 : 0.003)))));
  }

  /** @param {PointerEvent} press */
  #dragView(press) {
    const { timeline } = this.target;
    const { from, to, span, width } = timeline.view;
    const { scrollTop } = timeline.scroller;
    const hit = timeline.hit(press.offsetX, press.offsetY);
    followDrag(
      press,
      (_, dx, dy) => {
        timeline.view.show(from - (dx * span) / width, to - (dx * span) / width);
        timeline.scroller.scrollTop = scrollTop - dy;
      },
      (hasMoved) => {
        if (!hasMoved) this.target.select(hit ? { track: hit.track, lane: hit.lane, start: hit.box[0] } : null);
      },
    );
  }

  /** @param {PointerEvent} press */
  #dragStretch(press) {
    const { timeline } = this.target;
    const pressedX = press.offsetX;
    followDrag(
      press,
      (_, dx) => {
        const ends = [pressedX, pressedX + dx].map((x) => Math.round(timeline.view.withinTrace(timeline.view.time(x))));
        timeline.stretch = [Math.min(...ends), Math.max(...ends)];
        timeline.redraw();
      },
      (hasMoved) => this.target.setStretch(hasMoved ? timeline.stretch : null),
    );
  }

  /** @param {PointerEvent} event */
  #hover({ offsetX, offsetY, clientX, clientY, buttons }) {
    const { timeline } = this.target;
    this.#pointerX = offsetX;
    const hit = buttons ? undefined : timeline.hit(offsetX, offsetY);
    const y = offsetY + timeline.scroller.scrollTop;
    const [row] = buttons ? [] : timeline.rows.between(y, y);
    const ns = timeline.view.time(offsetX);
    const gap = row && gapsOf(row).find(({ from, to }) => from <= ns && ns <= to);
    timeline.canvas.style.cursor = hit ? 'pointer' : '';
    this.#tooltip.hidden = !hit && !gap;
    fill(
      this.#tooltip,
      hit && element('b', {}, hit.name),
      hit && element('div', {}, describeBox(hit.box)),
      gap && element('div', {}, `${GAP_TEXTS[gap.reason]}, ${formatTime(gap.to - gap.from)}`),
    );
    const left = Math.min(clientX + 12, innerWidth - this.#tooltip.offsetWidth - 8);
    this.#tooltip.style.translate = `${Math.max(0, left)}px ${clientY + 16}px`;
  }

  /**
   * By position, so that they lie together on any keyboard.
   * @param {KeyboardEvent} event
   */
  #press(event) {
    const { code } = event;
    if (!isShortcut(event) || !['KeyW', 'KeyA', 'KeyS', 'KeyD'].includes(code) || this.#held.has(code)) return;
    this.#held.add(code);
    this.#tooltip.hidden = true;
    this.#steer(code, KEY_STEP, 1);
    let last = performance.now() + HELD_AFTER_MS;
    const frame = (/** @type {number} */ now) => {
      if (!this.#held.has(code)) return;
      if (now > last) this.#steer(code, KEY_RATE, Math.min(now - last, 100) / 1000);
      last = Math.max(last, now);
      requestAnimationFrame(frame);
    };
    requestAnimationFrame(frame);
  }

  /**
   * @param {string} code
   * @param {{ zoom: number, pan: number }} amount
   * @param {number} times
   */
  #steer(code, amount, times) {
    const { view, selected } = this.target.timeline;
    const sign = code === 'KeyW' || code === 'KeyA' ? -times : times;
    if (code === 'KeyA' || code === 'KeyD') return view.pan(sign * amount.pan * view.width);
    const selectedX = selected ? view.x(selected.event.start + selected.event.duration / 2) : -1;
    view.zoom(
      this.#pointerX ?? (selectedX >= 0 && selectedX <= view.width ? selectedX : view.width / 2),
      Math.exp(sign * amount.zoom),
    );
  }

  /**
   * The arrow keys go to the next box in the lane, or to the nearest in the next lane that has any.
   * @param {KeyboardEvent} event
   */
  async #moveSelection(event) {
    const [dx, dy] = arrowStep(event);
    if (dx === undefined || !isShortcut(event)) return;
    event.preventDefault();
    const { timeline } = this.target;
    const { view } = timeline;
    const current = timeline.selected?.event;
    const lanes = timeline.lanesBetween();
    const index = lanes.findIndex(({ track, lane }) => track === current?.track && lane === current.lane);
    if (current && index >= 0 && dx) {
      const { boxes } = timeline.boxesOf(current);
      const box =
        dx > 0 ? boxes.find((box) => box[0] > current.start) : boxes.findLast((box) => box[0] < current.start);
      return box ? this.target.select({ ...current, start: box[0] }) : view.pan((dx * view.width) / 2);
    }
    const ns = Math.max(current?.start ?? view.from, view.from);
    for (const { track, lane, row } of dy < 0 && index >= 0
      ? lanes.slice(0, index).reverse()
      : lanes.slice(index + 1)) {
      const box = boxNear(timeline.boxesOf({ track, lane }).boxes, ns, Infinity);
      if (!box) continue;
      if (!row.isProcess) timeline.scrollToLane({ track, lane, start: box[0] });
      return this.target.select({ track, lane, start: box[0] });
    }
    timeline.scroller.scrollTop += (dy * timeline.scroller.clientHeight) / 2;
  }
}

/**
 * Whether a key is meant for the page, and not for a field or the browser.
 * @param {KeyboardEvent} event
 */
export function isShortcut({ target, ctrlKey, metaKey, altKey }) {
  return !(target instanceof HTMLInputElement || ctrlKey || metaKey || altKey);
}

/** @param {Box} box */
function describeBox(box) {
  const [count, kind] = [boxCount(box), boxKind(box)];
  if (kind === 'counter') {
    const [low, high, last] = [box[8], box[9], box[10]].map((value) =>
      value == null ? 'not a number' : formatNumber(value),
    );
    return count > 1 ? `${low} to ${high} in ${counted(count, 'sample')}` : last;
  }
  if (kind === 'mark') return count > 1 ? `the first of ${counted(count, 'mark')}` : 'mark';
  const own = formatTime(box[1]) + (isUnfinished(box) ? ', unfinished' : '');
  if (count === 1) return own;
  return `${own}, the longest of ${formatNumber(count)} that take ${formatTime(boxBusy(box))} of ${formatTime(boxEnd(box) - boxStart(box))}`;
}
