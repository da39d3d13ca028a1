// Asking `rangemark view`.

/**
 * @param {string} path
 * @param {unknown} question
 * @param {AbortSignal} [signal]
 * @returns {Promise<any>}
 */
export async function ask(path, question, signal) {
  const request = {
    method: 'POST',
    headers: { 'Content-Type': 'application/json' },
    body: JSON.stringify(question),
    signal,
  };
  const response = await fetch(path, request).catch((error) => {
    throw signal?.aborted ? error : new Error('rangemark view does not answer. Is it still running?');
  });
  if (response.status === 404) throw new Error('rangemark view has been started again, and has printed a new address.');
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** @type {TraceSource} */
export const SERVED = {
  tile: (from, to, lanes) => ask('tile', { from, to, lanes }),
  event: (address) => ask('event', address),
  call: (call, kind) => ask('call', { ...call, kind }),
  search: (request) => ask('search', request),
};
