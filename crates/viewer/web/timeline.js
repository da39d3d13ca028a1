// The timeline: what is on the screen, asking for its boxes, and drawing them.
//
// It draws at once from the boxes that it has, stretched to the view, and again when better ones arrive. Only one request is
// under way at a time, so a slow connection drops pictures and builds no queue.

import { boxNear } from './boxes.js';
import { button, element, fill, prepareCanvas } from './dom.js';
import { RULER_HEIGHT, drawGaps, drawGrid, drawRuler, drawSelection, drawStretch } from './draw-frame.js';
import { drawCounter, drawLane } from './draw-lanes.js';
import { formatTime } from './format.js';
import { Labels } from './labels.js';
import { Overview } from './overview.js';
import { Palette } from './palette.js';
import { ScreenRows, laneTop, lanesBetween } from './rows.js';
import { Viewport } from './viewport.js';

/** Pixels a bin, in a lane of full height and in a thin one. */
const BIN_WIDTH = 2;
const THIN_BIN_WIDTH = 4;
/** Boxes are asked for this many pixels beyond the top and bottom. */
const OVERSCAN = 40;

/** @typedef {{ row: import('./rows.js').ScreenRow, track: string, lane: number }} ScreenLane */

export class Timeline {
  view = new Viewport(() => this.#changed());
  rows = new ScreenRows();
  palette = new Palette();
  /** @type {Details | null} */
  selected = null;
  /** @type {Stretch | null} */
  stretch = null;
  /** @type {((name: string) => boolean) | null} */
  isSought = null;

  canvas = element('canvas', {
    className: 'lanes',
    tabIndex: 0,
    role: 'application',
    ariaLabel: 'Timeline. Arrow keys select an event.',
  });
  ruler = element('canvas', { className: 'ruler', title: 'Drag to select a stretch' });
  #overview = new Overview(this.view);
  #labels = new Labels(
    (key) => this.#fold(key),
    (key, step) => this.#scrollToNeighbour(key, step),
  );
  #content = element('div', { className: 'content' }, this.#labels.element, this.canvas);
  scroller = element('div', { className: 'scroller', tabIndex: -1, onscroll: () => this.redraw() }, this.#content);
  #foldAll = button('', () => this.#fold(null));
  #spanText = element('span', { className: 'span' });

  /** @type {Layout | null} */
  layout = null;
  /** By track and lane. @type {Map<string, LaneBoxes>} */
  #boxes = new Map();
  /** The request that those answer. */
  #answered = '';
  #isAsking = false;
  #frame = 0;

  /**
   * @param {HTMLElement} container
   * @param {TraceSource} source
   * @param {{ onChange: () => void, onError: (error: unknown) => void }} listener
   */
  constructor(container, source, listener) {
    this.container = container;
    this.source = source;
    this.listener = listener;
    const corner = element('div', { className: 'corner' }, this.#spanText, this.#foldAll);
    fill(container, corner, this.#overview.canvas, this.ruler, this.scroller);
    new ResizeObserver(() => this.redraw()).observe(this.scroller);
  }

  /** @param {Layout} layout */
  setLayout(layout) {
    this.layout = layout;
    this.#answered = '';
    this.rows.processes = layout.processes;
    this.view.setBounds(layout.start, layout.end);
    this.arrange();
  }

  /** To be called when the folds have changed. */
  arrange() {
    this.rows.arrange();
    this.#content.style.height = `${this.rows.height}px`;
    this.#foldAll.textContent = this.rows.startFolded ? 'Unfold all' : 'Fold all';
    this.#foldAll.hidden = this.rows.processes.length < 2;
    this.redraw();
  }

  /** @param {string | null} key */
  #fold(key) {
    const [first] = this.rows.between(this.scroller.scrollTop, this.scroller.scrollTop);
    if (key === null) this.rows.toggleAll();
    else this.rows.toggle(key);
    this.arrange();
    if (key === null) this.scroller.scrollTop = this.rows.all.find((row) => row.key === first?.process.key)?.top ?? 0;
    this.listener.onChange();
  }

  #changed() {
    this.redraw();
    // The reply can then be there for the next frame.
    this.#ask(this.lanesBetween());
    this.listener.onChange();
  }

  /**
   * @param {number} top
   * @param {number} height
   */
  #scrollTo(top, height) {
    const { scrollTop, clientHeight } = this.scroller;
    if (top < scrollTop || top + height > scrollTop + clientHeight) this.scroller.scrollTop = top - clientHeight / 3;
  }

  /** @param {EventAddress} address */
  scrollToLane(address) {
    this.rows.unfold(address);
    this.arrange();
    this.#scrollTo(...(this.rows.place(address) ?? [0, 0]));
  }

  /**
   * @param {string} key
   * @param {number} step
   */
  #scrollToNeighbour(key, step) {
    const row = this.rows.all[this.rows.all.findIndex((row) => row.key === key) + step];
    if (row) this.#scrollTo(row.top, Math.min(row.height, 24));
    this.#draw();
    return row?.key;
  }

  /**
   * The lanes between two heights on the screen, from the top.
   * @param {number} top
   * @param {number} bottom
   * @returns {ScreenLane[]}
   */
  lanesBetween(top = -OVERSCAN, bottom = this.scroller.clientHeight + OVERSCAN) {
    const [from, to] = [top + this.scroller.scrollTop, bottom + this.scroller.scrollTop];
    return this.rows
      .between(from, to)
      .flatMap((row) => lanesBetween(row, from, to).map((lane) => ({ row, track: row.track?.key ?? '', lane })));
  }

  /** @param {{ track: string, lane: number }} lane */
  boxesOf({ track, lane }) {
    return this.#boxes.get(`${lane} ${track}`) ?? { boxes: [], names: {} };
  }

  /**
   * What lies under a point of the canvas. A counter's value holds until its next sample.
   * @param {number} x
   * @param {number} y
   */
  hit(x, y) {
    const [lane] = this.lanesBetween(y, y);
    if (!lane) return undefined;
    const { boxes, names } = this.boxesOf(lane);
    const ns = this.view.time(x);
    const isCounter = lane.row.track?.kind === 'counter';
    const box = isCounter
      ? boxes.findLast((box) => box[0] <= ns)
      : boxNear(boxes, ns, (4 * this.view.span) / this.view.width);
    return box && { ...lane, box, name: names[box[2]] };
  }

  redraw() {
    this.container.ariaBusy = 'true';
    this.#frame ||= requestAnimationFrame(() => this.#draw());
  }

  #draw() {
    cancelAnimationFrame(this.#frame);
    this.#frame = 0;
    if (!this.layout) return;
    const { view, palette, isSought } = this;
    const { scrollTop, clientWidth, clientHeight: height } = this.scroller;
    view.width = Math.max(1, clientWidth - this.#labels.element.offsetWidth);
    const lanes = this.lanesBetween();
    this.#ask(lanes);

    const rows = this.rows.between(scrollTop, scrollTop + height);
    const { processes, overview } = this.layout;
    this.#labels.show(
      rows,
      processes.some(({ host }) => host !== processes[0].host),
    );
    fill(
      this.#spanText,
      formatTime(view.span),
      !view.isWhole && element('small', {}, ` of ${formatTime(view.end - view.start)}`),
    );
    this.#overview.draw(overview, palette, this.stretch);
    drawRuler({ context: prepareCanvas(this.ruler, view.width, RULER_HEIGHT), view, palette, isSought }, this.stretch);

    const context = prepareCanvas(this.canvas, view.width, height);
    const pen = { context, view, palette, isSought };
    drawGrid(pen, height);
    for (const row of rows) {
      context.fillStyle = palette.shade;
      if (row.isProcess && !row.isFolded) context.fillRect(0, row.top - scrollTop, view.width, row.height);
      context.fillStyle = palette.line;
      context.fillRect(0, row.top + row.height - 1 - scrollTop, view.width, 1);
    }
    for (const lane of lanes) {
      const top = laneTop(lane.row, lane.lane) - Math.round(scrollTop);
      if (lane.row.track?.kind === 'counter') drawCounter(pen, this.boxesOf(lane), lane.row, top);
      else drawLane(pen, this.boxesOf(lane), top, lane.row.laneHeight);
    }
    for (const row of rows) drawGaps(pen, row, row.top - scrollTop);
    if (this.stretch) drawStretch(pen, this.stretch, height);
    context.translate(0, -Math.round(scrollTop));
    if (this.selected) drawSelection(pen, this.selected, (event) => this.rows.place(event));
    this.container.ariaBusy = String(this.#isAsking);
  }

  /** @param {ScreenLane[]} lanes */
  async #ask(lanes) {
    const { from, to, width } = this.view;
    const request = lanes.map(({ row, track, lane }) => ({
      track,
      lane,
      bins: Math.ceil(width / (row.isFolded ? THIN_BIN_WIDTH : BIN_WIDTH)),
    }));
    const text = JSON.stringify([from, to, request]);
    if (this.#isAsking || text === this.#answered) return;
    this.#isAsking = true;
    this.#answered = text;
    try {
      const { lanes: answers, names } = await this.source.tile(Math.floor(from), Math.ceil(to), request);
      this.#boxes = new Map(
        request.map(({ track, lane }, index) => [`${lane} ${track}`, { boxes: answers[index], names }]),
      );
    } catch (error) {
      this.listener.onError(error);
    }
    this.#isAsking = false;
    this.redraw();
  }
}
