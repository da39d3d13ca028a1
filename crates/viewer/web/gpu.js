// The account of where each GPU's time went, as `rangemark report --gpu` gives it.

import { element, fill, noteList } from './dom.js';
import { formatMoment, formatNumber, formatShare, formatTime } from './format.js';

/**
 * The first column holds text, and the others figures. Nothing is made of no rows.
 * @param {string[]} headings
 * @param {(string | Node)[][]} rows
 */
function plainTable(headings, rows) {
  /** @type {(tag: 'th' | 'td', cells: (string | Node)[]) => HTMLElement} */
  const line = (tag, cells) =>
    element(
      'tr',
      {},
      ...cells.map((cell, index) =>
        element(tag, index ? {} : { className: 'text', title: typeof cell === 'string' ? cell : '' }, cell),
      ),
    );
  return (
    rows.length > 0 &&
    element(
      'table',
      {},
      element('thead', {}, line('th', headings)),
      element('tbody', {}, ...rows.map((row) => line('td', row))),
    )
  );
}

/**
 * @param {GpuDevice} device
 * @param {(stretch: Stretch) => void} jump
 */
function deviceAccount(device, jump) {
  /** @type {[string, number][]} */
  const parts = [
    ['compute', device.compute_ns],
    ['communication', device.communication_ns],
    ['copies', device.copy_ns],
    ['idle', device.idle_ns],
  ];
  const ranks = device.ranks.length ? `, rank ${device.ranks.join(', ')}` : '';
  const share = (/** @type {number} */ ns, whole = device.span_ns) => formatShare(ns / (whole || 1));
  /** @param {GpuDevice['long_gaps'][0]} gap */
  const gapLink = ({ at_ns: at, ns }) =>
    element('button', { type: 'button', className: 'link', onclick: () => jump([at, at + ns]) }, formatMoment(at, 1e6));
  return element(
    'section',
    { className: 'device' },
    element(
      'h3',
      {},
      device.device,
      element('small', {}, ` on ${device.host}${ranks}, ${formatTime(device.span_ns)} from its first work to its last`),
    ),
    element(
      'div',
      { className: 'account' },
      ...parts.map(([part, ns]) => element('div', { className: part, style: `flex: ${ns}`, title: part })),
    ),
    element(
      'ul',
      { className: 'legend' },
      ...parts.map(([part, ns]) =>
        element(
          'li',
          {},
          element('i', { className: part }),
          `${part} `,
          element('b', {}, share(ns)),
          ` ${formatTime(ns)}`,
        ),
      ),
    ),
    element(
      'div',
      { className: 'side-by-side' },
      plainTable(
        ['idle during', 'idle', 'share'],
        device.idle_in.filter(({ ns }) => ns).map(({ name, ns }) => [name, formatTime(ns), share(ns, device.idle_ns)]),
      ),
      plainTable(
        ['long gap at', 'length'],
        device.long_gaps.map((gap) => [gapLink(gap), formatTime(gap.ns)]),
      ),
      plainTable(
        ['shorter than their launch', 'launches', 'in the call', 'on the device'],
        device.short_kernels.map((kernel) => [
          kernel.name,
          formatNumber(kernel.launches),
          formatTime(kernel.launch_ns),
          formatTime(kernel.kernel_ns),
        ]),
      ),
    ),
  );
}

/**
 * @param {HTMLElement} container
 * @param {GpuAccount | null} account
 * @param {(stretch: Stretch) => void} jump
 */
export function showGpu(container, account, jump) {
  if (!account) return fill(container, element('p', { className: 'empty' }, 'No GPU did any work.'));
  fill(
    container,
    ...account.gpu.map((device) => deviceAccount(device, jump)),
    element(
      'div',
      { className: 'side-by-side' },
      plainTable(
        ['host blocked in', 'by', 'calls', 'total'],
        account.blocking_calls.map((call) => [call.range, call.call, formatNumber(call.calls), formatTime(call.ns)]),
      ),
      plainTable(
        ['last at collectives', 'times', 'of', 'others waited', 'it waited'],
        account.collectives.map((rank) => [
          `rank ${rank.rank}`,
          formatNumber(rank.last),
          formatNumber(rank.collectives),
          formatTime(rank.caused_wait_ns),
          formatTime(rank.waited_ns),
        ]),
      ),
    ),
    ...noteList(account.gpu_notes),
  );
}
