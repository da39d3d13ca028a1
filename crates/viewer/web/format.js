// Figures as people read them, as the command's tables have them.

/**
 * @param {number} amount
 * @param {string[]} units
 */
function scaled(amount, units) {
  let unit = 0;
  for (; amount >= 999.5 && unit < units.length - 1; unit++) amount /= 1000;
  return `${unit && amount < 999.5 ? amount.toPrecision(3) : formatNumber(Math.round(amount))} ${units[unit]}`;
}

/** @param {number} ns */
export const formatTime = (ns) => scaled(ns, ['ns', 'µs', 'ms', 's']);

/** @param {number} count */
export const formatBytes = (count) => scaled(count, ['B', 'kB', 'MB', 'GB', 'TB']);

const WHOLE = new Intl.NumberFormat('en');
const FRACTIONAL = new Intl.NumberFormat('en', { maximumSignificantDigits: 6 });

/** @param {number} number */
export const formatNumber = (number) => (Number.isInteger(number) ? WHOLE : FRACTIONAL).format(number);

/**
 * @param {number} count
 * @param {string} noun
 */
export const counted = (count, noun) => `${formatNumber(count)} ${noun}${count === 1 ? '' : 's'}`;

/** @param {number} share */
export const formatShare = (share) => `${(100 * share).toFixed(share < 0.0995 ? 1 : 0)}%`;

/**
 * A time from the start of the trace, with as many digits as tell it from one a step away.
 * @param {number} ns
 * @param {number} step
 */
export function formatMoment(ns, step) {
  const digits = Math.min(9, Math.max(0, 9 - Math.floor(Math.log10(Math.max(step, 1)))));
  return `${(ns / 1e9).toFixed(digits)} s`;
}

/** @type {Record<Metric['unit'], (amount: number) => string>} */
export const FORMATS = {
  Count: formatNumber,
  Nanoseconds: formatTime,
  Bytes: formatBytes,
  BytesPerSecond: (rate) => `${formatBytes(rate)}/s`,
  CounterValue: formatNumber,
};
