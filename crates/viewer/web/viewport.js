// The stretch of time that is on the screen.

const MIN_SPAN_NS = 20;

export class Viewport {
  /** The whole trace. */
  start = 0;
  end = 1;
  from = 0;
  to = 1;
  /** In CSS pixels. */
  width = 1;

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.onChange = onChange;
  }

  get span() {
    return this.to - this.from;
  }

  get isWhole() {
    return this.from <= this.start && this.to >= this.end;
  }

  /** @param {number} ns */
  x(ns) {
    return ((ns - this.from) / this.span) * this.width;
  }

  /** @param {number} x */
  time(x) {
    return this.from + (x / this.width) * this.span;
  }

  /** @param {number} ns */
  withinTrace(ns) {
    return Math.min(Math.max(ns, this.start), this.end);
  }

  /**
   * A view that reached the end of a running trace stays at its end.
   * @param {number} start
   * @param {number} end
   */
  setBounds(start, end) {
    const [wasWhole, wasAtEnd] = [this.isWhole, this.to >= this.end];
    this.start = start;
    this.end = Math.max(end, start + MIN_SPAN_NS);
    if (wasWhole) this.place(this.start, this.end);
    else if (wasAtEnd) this.place(this.end - this.span, this.end);
    else this.place(this.from, this.to);
  }

  /**
   * Comes as near to these times as the trace's bounds allow.
   * @param {number} from
   * @param {number} to
   */
  place(from, to) {
    const span = Math.min(Math.max(to - from, MIN_SPAN_NS), this.end - this.start);
    this.from = Math.max(this.start, Math.min((from + to - span) / 2, this.end - span));
    this.to = this.from === this.end - span ? this.end : this.from + span;
  }

  /**
   * @param {number} from
   * @param {number} to
   */
  show(from, to) {
    this.place(from, to);
    this.onChange();
  }

  showWhole() {
    this.show(this.start, this.end);
  }

  /**
   * Shows a stretch with some room on both sides.
   * @param {number} start
   * @param {number} duration
   */
  frame(start, duration) {
    const margin = duration ? duration / 4 : this.span / 20;
    this.show(start - margin, start + duration + margin);
  }

  /**
   * Moves as little as it must for an event to be seen well.
   * @param {number} start
   * @param {number} duration
   */
  reveal(start, duration) {
    const isTooSmall = duration > 0 && duration < (6 * this.span) / this.width;
    if (!isTooSmall && start >= this.from && start + duration <= this.to) return;
    const span = isTooSmall ? duration * 20 : Math.max(this.span, duration * 1.2);
    this.show(start + (duration - span) / 2, start + (duration + span) / 2);
  }

  /**
   * The time at `x` stays where it is.
   * @param {number} x
   * @param {number} factor Above 1 zooms out.
   */
  zoom(x, factor) {
    const [at, scale] = [this.time(x), Math.max(factor, MIN_SPAN_NS / this.span)];
    this.show(at - (at - this.from) * scale, at + (this.to - at) * scale);
  }

  /** @param {number} pixels */
  pan(pixels) {
    const ns = (pixels / this.width) * this.span;
    this.show(this.from + ns, this.to + ns);
  }
}
