// What the viewer and the report share: the timeline, the search, the summary and the panels, tied to each other and to the
// address. Both pages have the elements that it looks for.

import { Address } from './address.js';
import { byId } from './dom.js';
import { FlameGraph } from './flame.js';
import { formatNumber } from './format.js';
import { Gestures, isShortcut } from './gestures.js';
import { nameMatcher } from './glob.js';
import { showGpu } from './gpu.js';
import { showEvent, showRow } from './inspector.js';
import { Palette } from './palette.js';
import { Tables } from './tables.js';
import { Timeline } from './timeline.js';
import { describeTimeline, restoreTimeline } from './timeline-state.js';
import { Toolbar } from './toolbar.js';

const PREFERS_DARK = matchMedia('(prefers-color-scheme: dark)');

/**
 * What differs between the pages.
 * @typedef {object} PageHooks
 * @property {boolean} isDocument Whether the page scrolls.
 * @property {(stretch: Stretch | null) => void} [onStretch]
 * @property {(state: URLSearchParams) => void} [describe] Adds to the address.
 * @property {(state: URLSearchParams) => void} [restore]
 */

export class Explorer {
  address = new Address(
    () => this.#describe(),
    (state) => this.restore(state),
  );
  toolbar = new Toolbar(byId('toolbar'), {
    find: (isBackward) => this.#find(isBackward),
    leaveSearch: () => this.#focusTimeline(),
    switchTheme: () => this.#switchTheme(),
  });
  #tables = new Tables(byId('tables'), /** @type {HTMLInputElement} */ (byId('filter')), (row) => this.#showRow(row));
  #flame = new FlameGraph(byId('flame'), (row, context) => {
    this.#tables.choose(null);
    this.#showRow(row, context);
  });
  /** @type {Summary | null} */
  #summary = null;
  /** The user's choice. @type {string | null} */
  #theme = null;
  /** Counts the questions about events, so that a late answer does not replace a newer one. */
  #questions = 0;

  /**
   * @param {TraceSource} source
   * @param {PageHooks} hooks
   */
  constructor(source, hooks) {
    this.source = source;
    this.hooks = hooks;
    this.timeline = new Timeline(byId('timeline'), source, {
      onChange: () => this.address.gesture(),
      onError: (error) => this.showError(error),
    });
    this.timeline.scroller.addEventListener('scroll', () => this.address.amend());
    new Gestures(this, hooks.isDocument);
    this.#setTheme(Address.read().get('theme'));
    PREFERS_DARK.onchange = () => this.#setTheme(this.#theme);
    this.toolbar.search.oninput = () => {
      this.#highlight();
      this.address.amend();
    };
    addEventListener('keydown', (event) => this.#shortcut(event));
  }

  /** @param {unknown} error `null` takes the message away. */
  showError(error) {
    byId('error').hidden = !error;
    byId('error').textContent = error instanceof Error ? error.message : String(error ?? '');
  }

  /** @param {string} title */
  setTitle(title) {
    document.title = `${title} · rangemark`;
    this.toolbar.title.textContent = title;
  }

  /** @param {Summary} summary */
  showSummary(summary) {
    this.#summary = summary;
    this.#tables.show(summary);
    this.#flame.show(summary.tree);
    showGpu(byId('gpu'), summary.gpu, ([from, to]) => {
      this.timeline.view.frame(from, to - from);
      this.#arrive();
    });
    showRow(byId('row'), null);
  }

  /**
   * A flame graph's box and a row of the imbalance take the slowest calls of all their namesakes.
   * @param {Row} row
   * @param {import('./inspector.js').Fact[]} [context]
   */
  #showRow(row, context) {
    const { rows = [], metrics = [] } = this.#summary ?? {};
    const isNamesake = (/** @type {Row} */ other) =>
      /** @type {const} */ (['name', 'domain', 'kind', 'site']).every((field) => other[field] === row[field]);
    const slowest =
      row.slowest ??
      rows
        .filter(isNamesake)
        .flatMap((other) => other.slowest ?? [])
        .sort((a, b) => b.duration - a.duration)
        .slice(0, 5);
    const { processes } = this.timeline.rows;
    /** @param {Call} call */
    const whereItRan = (call) => {
      const process = processes.find(({ key }) => key === call.process);
      const thread =
        process?.tracks.find(({ key }) => key === `${call.process}/${call.tid}`)?.title ?? `thread ${call.tid}`;
      return processes.length === 1 ? thread : `${process?.title ?? call.process}, ${thread}`;
    };
    const opener = /** @type {HTMLElement | null} */ (document.activeElement);
    const close = () => {
      showRow(byId('row'), null);
      this.#tables.choose(null);
      opener?.focus({ preventScroll: true });
    };
    showRow(byId('row'), {
      close,
      row,
      metrics,
      slowest,
      context,
      whereItRan,
      jump: (call) => this.#jumpToCall(call, row.kind ?? ''),
    });
    document.body.dataset.panel = 'row';
  }

  /**
   * Gives `undefined` after an error, or if something newer has been asked meanwhile.
   * @template Answer
   * @param {Promise<Answer>} question
   */
  async #latest(question) {
    const number = ++this.#questions;
    const answer = await question.catch((error) => this.showError(error));
    return number === this.#questions ? (answer ?? null) : undefined;
  }

  /** @param {Details | null} details */
  #setSelected(details) {
    this.timeline.selected = details;
    this.timeline.redraw();
    showEvent(byId('event'), details, {
      jump: (event) => this.#jump(this.source.event(event)),
      zoom: () => this.#zoomToSelection(),
      selectStretch: this.hooks.onStretch && (() => this.#selectStretch()),
      close: () => {
        this.select(null);
        this.#focusTimeline();
      },
    });
  }

  /** @param {EventAddress | null} address */
  async select(address) {
    const details = await this.#latest(address ? this.source.event(address) : Promise.resolve(null));
    if (details === undefined) return;
    this.#setSelected(details);
    document.body.dataset.panel = details ? 'event' : 'row';
    this.address.step();
  }

  /**
   * Selects an event, and brings it into view.
   * @param {Promise<Details | null>} question
   */
  async #jump(question) {
    const details = await this.#latest(question);
    if (!details) return;
    this.#setSelected(details);
    document.body.dataset.panel = 'event';
    this.timeline.view.reveal(details.event.start, details.event.duration);
    this.timeline.scrollToLane(details.event);
    this.#arrive();
  }

  /**
   * A report's timeline may have summed the call up with others, and then only its time is shown.
   * @param {Call} call
   * @param {string} kind
   */
  async #jumpToCall(call, kind) {
    const details = await this.#latest(this.source.call(call, kind));
    if (details === undefined) return;
    this.#setSelected(details);
    const { start, duration } = details?.event ?? call;
    this.timeline.view.frame(start, duration);
    this.timeline.scrollToLane(details?.event ?? { track: `${call.process}/${call.tid}`, lane: 0, start });
    if (!this.hooks.onStretch) this.timeline.stretch = details ? null : [start, start + duration];
    this.#arrive();
  }

  #focusTimeline() {
    this.timeline.canvas.focus({ preventScroll: true });
  }

  #arrive() {
    if (this.hooks.isDocument) byId('timeline').scrollIntoView({ block: 'nearest' });
    this.address.step();
  }

  /** @param {Stretch | null} stretch */
  setStretch(stretch) {
    this.timeline.stretch = stretch && stretch[1] > stretch[0] ? stretch : null;
    this.timeline.redraw();
    this.hooks.onStretch?.(this.timeline.stretch);
    this.address.step();
  }

  #selectStretch() {
    const { selected, view } = this.timeline;
    const event = selected?.event;
    this.setStretch(
      event?.duration ? [event.start, event.start + event.duration] : [Math.round(view.from), Math.round(view.to)],
    );
  }

  #zoomToSelection() {
    const { selected, stretch, view } = this.timeline;
    if (selected) view.frame(selected.event.start, selected.event.duration);
    else if (stretch) view.frame(stretch[0], stretch[1] - stretch[0]);
    this.address.step();
  }

  #highlight() {
    const typed = this.toolbar.search.value.trim();
    const matches = nameMatcher(typed);
    /** @type {Map<string, boolean>} */
    const known = new Map();
    this.timeline.isSought = typed ? (name) => known.get(name) ?? !!known.set(name, matches(name)).get(name) : null;
    this.toolbar.result.textContent = '';
    this.timeline.redraw();
  }

  /** @param {boolean} isBackward */
  #find(isBackward) {
    const { search, result } = this.toolbar;
    const { view, selected } = this.timeline;
    if (!search.value.trim()) return;
    result.textContent = 'searching…';
    const from = Math.round(isBackward ? view.to : view.from);
    const question = this.source.search({
      pattern: search.value,
      is_backward: isBackward,
      after: selected?.event ?? null,
      from,
    });
    this.#jump(
      question.then(({ matches, found }) => {
        const count = matches === null ? '' : `${formatNumber(matches)} ${matches === 1 ? 'match' : 'matches'}`;
        result.textContent = found ? count : 'no match';
        return found;
      }),
    );
  }

  /** @param {KeyboardEvent} event */
  #shortcut(event) {
    if (!isShortcut(event) || this.toolbar.help.open) return;
    /** @type {Record<string, () => void>} */
    const actions = {
      '/': () => this.toolbar.search.select(),
      '?': () => this.toolbar.help.showModal(),
      0: () => this.timeline.view.showWhole(),
      f: () => this.#zoomToSelection(),
      m: () => this.#selectStretch(),
      Escape: () => (this.timeline.selected ? this.select(null) : this.setStretch(null)),
    };
    const action = actions[event.key.length === 1 ? event.key.toLowerCase() : event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }

  #switchTheme() {
    this.#setTheme(document.documentElement.dataset.theme === 'dark' ? 'light' : 'dark');
    this.address.amend();
  }

  /** @param {string | null} theme */
  #setTheme(theme) {
    this.#theme = theme;
    document.documentElement.dataset.theme = theme ?? (PREFERS_DARK.matches ? 'dark' : 'light');
    this.timeline.palette = new Palette();
    this.timeline.redraw();
  }

  #describe() {
    const state = describeTimeline(this.timeline);
    if (this.toolbar.search.value) state.set('search', this.toolbar.search.value);
    if (this.#theme) state.set('theme', this.#theme);
    this.hooks.describe?.(state);
    return state;
  }

  /**
   * To be called once the timeline has its layout.
   * @param {URLSearchParams} state
   */
  async restore(state) {
    const address = restoreTimeline(this.timeline, state);
    this.toolbar.search.value = state.get('search') ?? '';
    this.#highlight();
    this.#setTheme(state.get('theme'));
    this.hooks.restore?.(state);
    this.hooks.onStretch?.(this.timeline.stretch);
    const details = await this.#latest(address ? this.source.event(address) : Promise.resolve(null));
    if (details !== undefined) this.#setSelected(details);
    if (details) document.body.dataset.panel = 'event';
  }
}
