// The names beside the timeline's rows, which fold them. Only those on the screen exist.

import { element, fill, setTabStop } from './dom.js';
import { counted, formatNumber } from './format.js';

export class Labels {
  element = element('div', { className: 'labels', role: 'group', ariaLabel: 'Processes and tracks' });
  /** By the keys of their rows. Each stays while it is in sight, and so keeps the focus. @type {Map<string, HTMLElement>} */
  #labels = new Map();

  /**
   * @param {(key: string) => void} toggle
   * @param {(key: string, step: number) => string | undefined} scrollToNeighbour Gives the neighbour's key.
   */
  constructor(toggle, scrollToNeighbour) {
    this.toggle = toggle;
    this.element.onkeydown = (event) => {
      const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
      const { key } = /** @type {HTMLElement} */ (event.target).dataset;
      if (!step || key === undefined) return;
      event.preventDefault();
      const next = this.#labels.get(scrollToNeighbour(key, step) ?? key);
      setTabStop(this.#labels.values(), next);
      next?.focus({ preventScroll: true });
    };
  }

  /**
   * @param {import('./rows.js').ScreenRow[]} rows
   * @param {boolean} hasSeveralHosts
   */
  show(rows, hasSeveralHosts) {
    const keys = new Set(rows.map((row) => row.key));
    for (const [key, label] of this.#labels) {
      if (keys.has(key)) continue;
      label.remove();
      this.#labels.delete(key);
    }
    for (const row of rows) {
      const label = this.#labels.get(row.key) ?? this.#add(row.key);
      const title = row.isProcess ? row.process.title : (row.track?.title ?? '');
      const isCut = !row.isProcess && row.lanes < (row.track?.lanes ?? 0);
      const lanes = isCut ? `${row.lanes} of ${formatNumber(row.track?.lanes ?? 0)} lanes` : '';
      const values = row.track?.values?.map((value) => formatNumber(value ?? NaN)).join(' to ');
      const remark = row.isProcess && hasSeveralHosts ? row.process.host : (values ?? lanes);
      label.className = row.isProcess ? 'label process' : `label ${row.track?.kind}`;
      label.style.cssText = `top: ${row.top}px; height: ${row.height}px`;
      label.title = row.isProcess
        ? `${title} on ${row.process.host}`
        : `${title}\n${counted(row.track?.events ?? 0, 'event')}`;
      label.ariaExpanded = row.canFold ? String(!row.isFolded) : null;
      label.onclick = row.canFold ? () => this.toggle(row.key) : null;
      if (label.textContent !== title + remark) fill(label, element('span', {}, title, element('small', {}, remark)));
    }
    const all = [...this.#labels.values()];
    if (!all.some((label) => label.tabIndex === 0)) setTabStop(all, this.#labels.get(rows[0]?.key));
  }

  /** @param {string} key */
  #add(key) {
    const label = this.element.appendChild(element('button', { type: 'button', tabIndex: -1 }));
    label.dataset.key = key;
    this.#labels.set(key, label);
    return label;
  }
}
