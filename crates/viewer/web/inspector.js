// The two panels of details: one for an event of the timeline, and one for a row of a table or a box of the flame graph.

import { button, element, fill } from './dom.js';
import { FORMATS, counted, formatBytes, formatMoment, formatNumber, formatShare, formatTime } from './format.js';

/** More effects or polls than this have only their arrows and outlines. */
const MAX_LINKS = 12;

/** @typedef {[label: string, value: import('./dom.js').Child]} Fact */

/**
 * Those without a value are left out.
 * @param {Fact[]} facts
 */
function factList(facts) {
  const known = facts.filter(([, value]) => value);
  return element(
    'dl',
    {},
    ...known.flatMap(([label, value]) => [element('dt', { title: label }, label), element('dd', {}, value)]),
  );
}

/**
 * @param {string} title
 * @param {string | undefined} kind
 * @param {() => void} close
 */
function panelHeading(title, kind, close) {
  const closer = element('button', { type: 'button', className: 'icon', ariaLabel: 'Close', onclick: close }, '×');
  const badge = kind && element('span', { className: 'badge' }, kind.replace('_', ' '));
  return element('header', {}, element('h3', { title }, title), badge, closer);
}

/**
 * @param {number | null | undefined} amount
 * @param {(amount: number) => string} format
 */
const ifKnown = (amount, format) => amount != null && format(amount);

/**
 * @param {HTMLElement} panel
 * @param {Details | null} details
 * @param {{ jump: (event: Reference) => void, zoom: () => void, selectStretch?: () => void, close: () => void }} actions
 */
export function showEvent(panel, details, actions) {
  panel.hidden = !details;
  if (!details) return fill(panel);
  const { event, cpu_ns: cpu, busy_ns: busy = 0, poll_count: polls, effects = [] } = details;
  /** @param {Reference | null | undefined} other */
  const link = (other) =>
    other &&
    element(
      'button',
      { type: 'button', className: 'link', title: other.name, onclick: () => actions.jump(other) },
      other.name,
    );
  /** @type {(title: string, list: Reference[]) => HTMLElement[]} */
  const links = (title, list) => {
    if (!list.length) return [];
    const longest =
      list.length > MAX_LINKS ? [...list].sort((a, b) => b.duration - a.duration).slice(0, MAX_LINKS) : list;
    const amount = `${details.has_more ? 'at least ' : ''}${formatNumber(list.length)}${longest === list ? '' : ', the longest first'}`;
    const items = longest.map((other) =>
      element('li', {}, link(other), element('span', {}, formatTime(other.duration))),
    );
    return [element('h4', {}, `${title} (${amount})`), element('ul', { className: 'links' }, ...items)];
  };
  const isInstant = details.kind === 'mark' || details.kind === 'counter';
  const waiting = polls ? event.duration - busy : cpu == null ? null : event.duration - cpu;
  const hasFocus = panel.contains(document.activeElement);
  fill(
    panel,
    panelHeading(event.name, details.kind, actions.close),
    factList([
      ['value', details.value],
      ['duration', !isInstant && formatTime(event.duration) + (details.unfinished ? ' so far: it never ended' : '')],
      ['start', formatMoment(event.start, 1)],
      ['self', ifKnown(details.self_ns, formatTime)],
      ['busy', !!polls && `${formatTime(busy)} in ${counted(polls, 'poll')}`],
      ['CPU time', ifKnown(cpu, formatTime)],
      ['waiting', ifKnown(waiting, formatTime)],
      ['queued', event.origin != null && event.origin < event.start && formatTime(event.start - event.origin)],
      [
        'allocated',
        ifKnown(
          details.alloc_bytes,
          (bytes) => `${formatBytes(bytes)} in ${counted(details.alloc_calls ?? 0, 'call')}`,
        ),
      ],
      ['parent', link(details.parent)],
      ['task', link(details.task)],
      ['cause', link(details.cause) ?? details.cause_name],
      ['source', details.site],
      [
        'domain',
        details.domain === details.source || details.source === 'rust'
          ? details.domain
          : `${details.domain} (${details.source})`,
      ],
      ['thread', details.thread],
      ['process', details.process],
    ]),
    !!details.args?.length && element('h4', {}, 'Arguments'),
    !!details.args?.length && factList(details.args.map(([key, value]) => [key, value || '""'])),
    ...links('Led to', effects),
    ...links('Polls', details.polls ?? []),
    details.name !== event.name && element('h4', {}, 'Name in full'),
    details.name !== event.name && element('p', { className: 'whole' }, details.name),
    !isInstant &&
      element(
        'p',
        { className: 'actions' },
        button('Zoom to it', actions.zoom, 'F'),
        actions.selectStretch && button('Select its stretch', actions.selectStretch, 'M'),
      ),
  );
  if (hasFocus) panel.focus();
}

/**
 * A row of one call has only its total.
 * @param {Row} row
 * @param {string} field
 */
export function figureOf(row, field) {
  const figures = /** @type {Record<string, number | undefined>} */ (/** @type {unknown} */ (row));
  if (field === 'waiting_ns') return row.busy_ns ? (row.total_ns ?? 0) - row.busy_ns : undefined;
  return figures[row.calls === 1 && /^(mean|min|max|p50|p99)_ns$/.test(field) ? 'total_ns' : field];
}

/**
 * The metrics that some of these rows have, which are of one kind, under the headings that they have there.
 * @param {Metric[]} metrics
 * @param {Row[]} rows
 */
export function metricsOf(metrics, rows) {
  /** @type {Record<string, Record<string, string>>} */
  const headings = { task: { total: 'wall' }, counter: { calls: 'samples' } };
  /** @type {Metric} */
  const waiting = { heading: 'waiting', field: 'waiting_ns', unit: 'Nanoseconds' };
  /** @type {(metric: Metric, row: Row) => boolean} */
  const has = ({ field, unit }, row) =>
    unit === 'CounterValue' ? figureOf(row, field) != null : !!figureOf(row, field);
  return metrics
    .flatMap((metric) => (metric.field === 'busy_ns' ? [metric, waiting] : [metric]))
    .filter((metric) => rows.some((row) => has(metric, row)))
    .map((metric) => ({ ...metric, heading: headings[rows[0].kind ?? '']?.[metric.heading] ?? metric.heading }));
}

/**
 * Square roots, so that a few slow calls still show.
 * @param {number[]} bins
 */
export function barHeights(bins) {
  const most = Math.max(...bins);
  return bins.map((count) => count && Math.max(Math.sqrt(count / most), 0.06));
}

/**
 * The bins are equally wide on a logarithmic scale from the shortest call to the longest.
 * @param {Row} row
 * @param {number} share
 */
function binEdge({ min_ns: least = 0, max_ns: most = 0 }, share) {
  return (least + 1) * ((most + 1) / (least + 1)) ** share - 1;
}

/** @param {Row} row */
function histogram(row) {
  const { bins } = row;
  if (!bins) return [];
  const edge = (/** @type {number} */ index) => formatTime(binEdge(row, index / bins.length));
  const bars = barHeights(bins).map((height, index) =>
    element('div', {
      style: `height: ${100 * height}%`,
      title: `${formatNumber(bins[index])} from ${edge(index)} to ${edge(index + 1)}`,
    }),
  );
  const marks = [0, 0.5, 1].map((share) => element('span', {}, edge(share * bins.length)));
  return [
    element('h4', {}, 'Durations'),
    element('div', { className: 'bars' }, ...bars),
    element('div', { className: 'axis' }, ...marks),
  ];
}

/**
 * @typedef {object} RowView
 * @property {Row} row
 * @property {Metric[]} metrics
 * @property {Call[]} slowest
 * @property {Fact[]} [context] Where a flame graph's box stands.
 * @property {(call: Call) => string} whereItRan
 * @property {(call: Call) => void} jump
 * @property {() => void} close
 */

/**
 * @param {HTMLElement} panel
 * @param {RowView | null} view
 */
export function showRow(panel, view) {
  panel.hidden = !view;
  if (!view) return fill(panel);
  const { row, slowest, context = [] } = view;
  const figures = metricsOf(view.metrics, [row]).map(({ heading, field, unit }) =>
    element('div', {}, element('dt', {}, heading), element('dd', {}, FORMATS[unit](figureOf(row, field) ?? 0))),
  );
  /** @param {Call} call */
  const item = (call) =>
    element(
      'li',
      {},
      element(
        'button',
        { type: 'button', title: 'Show it in the timeline', onclick: () => view.jump(call) },
        element('b', {}, formatTime(call.duration)),
        ` at ${formatMoment(call.start, 1000)}${call.unfinished ? ', unfinished' : ''}`,
        element(
          'small',
          {},
          [view.whereItRan(call), ...(call.args ?? []).map(([key, value]) => `${key}=${value}`)].join(' · '),
        ),
      ),
      call.children &&
        element(
          'ul',
          { className: 'links' },
          ...call.children.map(([name, calls, total]) =>
            element(
              'li',
              {},
              element(
                'span',
                { className: 'link', title: name },
                calls > 1 ? `${formatNumber(calls)} × ${name}` : name,
              ),
              element('span', {}, total ? `${formatTime(total)} · ${formatShare(total / call.duration)}` : ''),
            ),
          ),
        ),
    );
  fill(
    panel,
    panelHeading(row.brief ?? row.name, row.kind, view.close),
    element('dl', { className: 'figures' }, ...figures),
    factList([...context, ['where', row.group]]),
    !!slowest.length && element('h4', {}, context.length ? 'Slowest calls, on any path' : 'Slowest calls'),
    !!slowest.length && element('ol', { className: 'slowest' }, ...slowest.map(item)),
    ...histogram(row),
    factList([
      ['source', row.site],
      [row.kind ? 'domain' : 'library', row.domain],
      ['in full', row.brief && row.name],
    ]),
  );
  panel.scrollTop = 0;
}
