// The page of `rangemark view`: waiting for the index, the tabs below the timeline, and following a running job.

import { Address } from './address.js';
import { button, byId, element, fill, followDrag, moveFocusWith, noteList, setTabStop } from './dom.js';
import { Explorer } from './explorer.js';
import { formatBytes, formatMoment, formatShare, formatTime } from './format.js';
import { SERVED, ask } from './served.js';

/** The summary of a larger trace takes seconds, and waits until it is asked for. */
const QUICK_BYTES = 200e6;
const LOADING_POLL_MS = 50;
const FOLLOWING_POLL_MS = 500;

/** @param {number} ms */
const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));

class Viewer {
  #tabs = /** @type {HTMLElement[]} */ ([...document.querySelectorAll('[role=tab]')]);
  #tab = 'tables';
  #follow = element(
    'button',
    { id: 'follow', type: 'button', hidden: true, ariaPressed: 'true', onclick: () => this.#toggleFollowing() },
    'Follow',
  );
  #explorer = new Explorer(SERVED, {
    isDocument: false,
    onStretch: (stretch) => this.#summarize(stretch, false),
    describe: (state) => this.#tab !== 'tables' && state.set('tab', this.#tab),
    restore: (state) => this.#showTab(state.get('tab') ?? 'tables'),
  });
  #bytes = 0;
  #version = 0;
  /** The stretch whose summary is shown or on its way, as text. @type {string | undefined} */
  #summarized;
  #reading = new AbortController();
  /** That of the whole trace, as of this version. @type {Summary | null} */
  #whole = null;

  get #layout() {
    return this.#explorer.timeline.layout;
  }

  async start() {
    this.#explorer.toolbar.extra.append(this.#follow);
    moveFocusWith(byId('tabs'), '[role=tab]', ['ArrowLeft', 'ArrowRight']);
    for (const tab of this.#tabs) {
      tab.onclick = () => {
        this.#showTab(tab.dataset.tab ?? '');
        this.#explorer.address.amend();
      };
    }
    this.#makeSplitterMovable();
    try {
      while (!(await this.#update(false))) await sleep(LOADING_POLL_MS);
      byId('loading').hidden = true;
      this.#explorer.restore(Address.read());
      while (this.#layout?.is_running) {
        await sleep(FOLLOWING_POLL_MS);
        if (this.#follow.ariaPressed === 'true' && !document.hidden) await this.#update(true);
      }
    } catch (error) {
      byId('loading').hidden = true;
      this.#explorer.showError(error);
    }
  }

  /**
   * Takes the newest index, and says whether there is one.
   * @param {boolean} wantsNewer
   */
  async #update(wantsNewer) {
    /** @type {Status} */
    const status = await ask('status', { wants_newer: wantsNewer });
    if (status.error && !status.version) throw new Error(status.error);
    this.#explorer.showError(status.error);
    this.#explorer.setTitle(status.title);
    this.#bytes = status.bytes;
    /** @type {HTMLProgressElement} */ (byId('progress')).value = status.progress;
    byId('progress-text').textContent =
      `Reading ${formatBytes(status.bytes)}: ${formatShare(Math.min(status.progress, 1))}`;
    if (status.version === this.#version) return this.#version > 0;

    this.#version = status.version;
    this.#whole = null;
    const wasRunning = this.#layout?.is_running;
    /** @type {Layout} */
    const layout = await ask('layout', null);
    this.#explorer.timeline.setLayout(layout);
    this.#explorer.toolbar.title.append(element('small', { title: layout.about.join('\n') }, layout.about.join(' · ')));
    this.#follow.hidden = !layout.is_running;
    fill(byId('notes'), ...layout.about.map((line) => element('p', {}, line)), ...noteList(layout.notes));
    byId('note-count').textContent = layout.notes.length ? String(layout.notes.length) : '';
    byId('gpu-tab').hidden = !layout.processes.some(({ tracks }) => tracks.some(({ kind }) => kind === 'device'));
    if (wasRunning && !layout.is_running) this.#summarizeAgain();
    return true;
  }

  #toggleFollowing() {
    this.#follow.ariaPressed = String(this.#follow.ariaPressed !== 'true');
    this.#summarizeAgain();
  }

  /** @param {string} name */
  #showTab(name) {
    const chosen = this.#tabs.find((tab) => tab.dataset.tab === name) ?? this.#tabs[0];
    this.#tab = chosen.dataset.tab ?? '';
    setTabStop(this.#tabs, chosen);
    for (const tab of this.#tabs) {
      tab.ariaSelected = String(tab === chosen);
      byId(`${tab.dataset.tab}-panel`).hidden = tab !== chosen;
    }
    byId('filter').hidden = this.#tab !== 'tables';
  }

  #summarizeAgain(isAskedFor = false) {
    this.#summarized = undefined;
    this.#summarize(this.#explorer.timeline.stretch, isAskedFor);
  }

  /**
   * @param {Stretch | null} stretch
   * @param {boolean} isAskedFor
   */
  async #summarize(stretch, isAskedFor) {
    if (this.#summarized === String(stretch)) return;
    this.#summarized = String(stretch);
    this.#reading.abort();
    const { signal } = (this.#reading = new AbortController());
    const [panels, waiting] = [byId('panels'), byId('waiting')];
    const [version, end] = [this.#version, this.#layout?.end ?? 0];
    if (stretch) {
      const text = `${formatTime(stretch[1] - stretch[0])} from ${formatMoment(stretch[0], (stretch[1] - stretch[0]) / 100)}`;
      const title = 'A call that reaches past the stretch counts with its part within it';
      fill(
        byId('scope'),
        element('b', { title }, text),
        button('Clear', () => this.#explorer.setStretch(null), 'Esc'),
      );
    } else if (this.#layout?.is_running) {
      fill(
        byId('scope'),
        `up to ${formatMoment(end, 1e8)}`,
        button('Update', () => this.#summarizeAgain(true)),
      );
    } else {
      fill(byId('scope'), 'whole trace');
    }

    panels.classList.add('stale');
    if (!stretch && !this.#whole && !isAskedFor && this.#bytes > QUICK_BYTES) {
      panels.ariaBusy = 'false';
      return fill(
        waiting,
        'Drag on the ruler to select a stretch, or ',
        button('sum up the whole trace', () => this.#summarizeAgain(true)),
      );
    }
    panels.ariaBusy = 'true';
    fill(waiting, element('progress'), ' Reading…');
    try {
      /** @type {Summary} */
      const summary = (!stretch && this.#whole) || (await ask('summary', { stretch }, signal));
      if (!stretch && version === this.#version) this.#whole = summary;
      this.#explorer.showSummary(summary);
      fill(byId('limits'), ...noteList(summary.limits));
      if (!stretch) this.#addNotes(summary.notes);
      panels.classList.remove('stale');
    } catch (error) {
      if (signal.aborted) return;
      this.#explorer.showError(error);
    }
    panels.ariaBusy = 'false';
    fill(waiting);
  }

  /**
   * A summary has hints that the index has not.
   * @param {string[]} notes
   */
  #addNotes(notes) {
    const known = [...byId('notes').querySelectorAll('.note')].map((note) => note.textContent);
    const more = notes.filter((note) => !known.includes(note));
    byId('notes').append(...noteList(more));
    byId('note-count').textContent = String(known.length + more.length || '');
  }

  #makeSplitterMovable() {
    const [splitter, lower] = [byId('splitter'), byId('lower')];
    const resize = (/** @type {number} */ height) => {
      lower.style.height = `${Math.min(Math.max(height, 38), innerHeight - 160)}px`;
      splitter.ariaValueNow = String(Math.round((100 * lower.offsetHeight) / innerHeight));
    };
    splitter.onpointerdown = (press) => {
      const height = lower.offsetHeight;
      followDrag(press, (_, _dx, dy) => resize(height - dy));
    };
    splitter.onkeydown = ({ key }) => resize(lower.offsetHeight + ({ ArrowUp: 40, ArrowDown: -40 }[key] ?? 0));
  }
}

new Viewer().start();
