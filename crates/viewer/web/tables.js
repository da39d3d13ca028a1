// The tables of names, one for each kind of event, under one filter.

import { button, element, fill, moveFocusWith, setTabStop } from './dom.js';
import { FORMATS, formatNumber, formatTime } from './format.js';
import { nameMatcher } from './glob.js';
import { barHeights, figureOf, metricsOf } from './inspector.js';
import { hueOf } from './palette.js';

/** A table shows this many rows, and more on request. */
const PAGE_ROWS = 100;

const KIND_TITLES = {
  range: 'range',
  task: 'task',
  frame: 'frame',
  api: 'API call',
  kernel: 'kernel',
  copy: 'copy',
  device_range: 'device range',
  mark: 'mark',
  counter: 'counter',
};

/**
 * @typedef {object} Column
 * @property {string} heading
 * @property {(row: Row) => string | number | undefined} value
 * @property {(value: number, row: Row) => string | Node} [format] A column without one holds text.
 */

/** @type {(heading: string, field: string, format: Column['format']) => Column} */
const figureColumn = (heading, field, format) => ({ heading, value: (row) => figureOf(row, field), format });

/**
 * Those of the text columns in which the rows differ.
 * @param {Row[]} rows
 * @param {Record<string, 'kind' | 'domain' | 'site' | 'group'>} fields
 * @returns {Column[]}
 */
function textColumns(rows, fields) {
  const isTelling = (/** @type {string} */ field) => field === 'site' || field === 'group';
  return Object.entries(fields)
    .filter(([, field]) => rows.some((row) => (isTelling(field) ? row[field] : row[field] !== rows[0][field])))
    .map(([heading, field]) => ({ heading, value: (row) => row[field] }));
}

/** @param {Row} row */
function sparkline({ bins = [] }) {
  const [picture, path] = ['svg', 'path'].map((tag) => document.createElementNS('http://www.w3.org/2000/svg', tag));
  picture.setAttribute('viewBox', `0 0 ${bins.length} 16`);
  picture.setAttribute('preserveAspectRatio', 'none');
  path.setAttribute(
    'd',
    barHeights(bins)
      .map((height, index) => `M${index} 16v${-16 * height}h1V16z`)
      .join(''),
  );
  picture.append(path);
  return picture;
}

class Table {
  #body = element('tbody');
  #more = element('caption');
  #limit = PAGE_ROWS;
  /** @type {(name: string) => boolean} */
  #matches = () => true;

  /**
   * @param {string} kind
   * @param {Column[]} columns
   * @param {Row[]} rows
   * @param {Tables} tables
   */
  constructor(kind, columns, rows, tables) {
    this.columns = columns;
    this.rows = rows;
    this.tables = tables;
    const head = element('tr', {}, ...columns.map((column, index) => this.#heading(column, index)));
    const table = element(
      'table',
      { ariaLabel: columns[0].heading },
      this.#more,
      element('thead', {}, head),
      this.#body,
    );
    table.dataset.kind = kind;
    this.element = element('div', { className: 'table', tabIndex: -1 }, table);
    moveFocusWith(head, 'button', ['ArrowLeft', 'ArrowRight']);
    moveFocusWith(this.#body, 'tr', ['ArrowUp', 'ArrowDown']);
  }

  /**
   * @param {Column} column
   * @param {number} index
   */
  #heading({ heading, value, format }, index) {
    const sort = () => {
      const isDescending = cell.ariaSort ? cell.ariaSort === 'ascending' : !!format;
      for (const other of this.element.querySelectorAll('th')) other.ariaSort = null;
      cell.ariaSort = isDescending ? 'descending' : 'ascending';
      const key = (/** @type {Row} */ row) => value(row) ?? (format ? -Infinity : '');
      this.rows.sort((a, b) => (isDescending ? -1 : 1) * (Number(key(a) > key(b)) - Number(key(a) < key(b))));
      this.draw();
    };
    const sorter = element('button', { type: 'button', onclick: sort, tabIndex: index ? -1 : 0 }, heading);
    const cell = element('th', { className: format ? '' : 'text', scope: 'col' }, sorter);
    return cell;
  }

  /** Says whether any row is left. */
  draw(matches = this.#matches) {
    this.#matches = matches;
    const found = this.rows.filter((row) => matches(row.name) || (!!row.brief && matches(row.brief)));
    const lines = found.slice(0, this.#limit).map((row) => this.#line(row));
    fill(this.#body, ...lines);
    setTabStop(lines, lines.find((line) => line.ariaCurrent) ?? lines[0]);
    const showMore = () => {
      this.#limit *= 4;
      this.draw();
      this.#body.rows[lines.length].focus();
    };
    fill(
      this.#more,
      found.length > lines.length && button(`Show more of the ${formatNumber(found.length)} rows`, showMore),
    );
    this.element.hidden = !found.length;
    return found.length > 0;
  }

  /** @param {Row} row */
  #line(row) {
    const cells = this.columns.map(({ value, format }) => {
      const content = value(row);
      if (typeof content === 'number' && format) return element('td', {}, format(content, row));
      return element('td', { className: 'text', title: String(content ?? '') }, String(content ?? ''));
    });
    cells[0].style.setProperty('--hue', String(hueOf(row.brief ?? row.name)));
    const choose = () => this.tables.choose(row, line);
    const line = element('tr', { onclick: choose, ariaCurrent: row === this.tables.chosen ? 'true' : null }, ...cells);
    line.onkeydown = (event) => {
      if (event.key !== 'Enter' && event.key !== ' ') return;
      event.preventDefault();
      choose();
    };
    return line;
  }
}

export class Tables {
  /** @type {Row | null} */
  chosen = null;
  /** @type {Table[]} */
  #tables = [];

  /**
   * @param {HTMLElement} container
   * @param {HTMLInputElement} filter
   * @param {(row: Row) => void} onChoose
   */
  constructor(container, filter, onChoose) {
    this.container = container;
    this.filter = filter;
    this.onChoose = onChoose;
    this.empty = element('p', { className: 'empty', role: 'status' });
    filter.oninput = () => this.#draw();
  }

  /** @param {Summary} summary */
  show({ rows, metrics, imbalance }) {
    /** @type {(heading: string) => Column} */
    const names = (heading) => ({ heading, value: (row) => row.brief ?? row.name });
    this.#tables = [];
    for (const [kind, title] of Object.entries(KIND_TITLES)) {
      const own = rows.filter((row) => row.kind === kind);
      if (!own.length) continue;
      /** @type {Column} */
      const spread = {
        heading: 'spread',
        value: (row) => row.bins && (row.max_ns ?? 0) / (row.p50_ns || 1),
        format: (_, row) => sparkline(row),
      };
      const columns = [
        names(title),
        ...textColumns(own, { where: 'group' }),
        ...metricsOf(metrics, own).map(({ heading, field, unit }) => figureColumn(heading, field, FORMATS[unit])),
        ...(own.some((row) => row.bins) ? [spread] : []),
        ...textColumns(own, { domain: 'domain', source: 'site' }),
      ];
      this.#tables.push(new Table(kind, columns, own, this));
    }
    if (imbalance.length) {
      const figures = ['least', 'mean', 'most'].map((word) => figureColumn(word, `${word}_ns`, formatTime));
      const texts = textColumns(imbalance, { slowest: 'group', kind: 'kind', domain: 'domain', source: 'site' });
      this.#tables.push(new Table('imbalance', [names('imbalance'), ...figures, ...texts], [...imbalance], this));
    }
    fill(this.container, this.empty, ...this.#tables.map((table) => table.element));
    this.#draw();
  }

  #draw() {
    const typed = this.filter.value.trim();
    const matches = nameMatcher(typed);
    this.empty.hidden = this.#tables.map((table) => table.draw(matches)).includes(true);
    this.empty.textContent = typed && this.#tables.length ? `No name matches “${typed}”.` : 'No events.';
  }

  /**
   * @param {Row | null} row
   * @param {HTMLElement} [line]
   */
  choose(row, line) {
    this.chosen = row;
    for (const other of this.container.querySelectorAll('tr[aria-current]')) other.ariaCurrent = null;
    if (line) line.ariaCurrent = 'true';
    if (row) this.onChoose(row);
  }
}
