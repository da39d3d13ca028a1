// What the address holds of the timeline. A user may have edited it, so nothing in it is trusted.

/** @param {import('./timeline.js').Timeline} timeline */
export function describeTimeline({ view, rows, selected, stretch, scroller, layout }) {
  const isFirstView = view.isWhole && layout?.first_view === view.start;
  const fields = {
    from: isFirstView ? null : Math.round(view.from),
    to: isFirstView ? null : Math.round(view.to),
    y: Math.round(scroller.scrollTop) || null,
    stretch: stretch?.join('_'),
    track: selected?.event.track,
    lane: selected?.event.lane,
    start: selected?.event.start,
    folded: rows.foldsAll === null ? null : Number(rows.foldsAll),
  };
  const state = new URLSearchParams();
  for (const [key, value] of Object.entries(fields)) if (value != null) state.set(key, String(value));
  for (const key of rows.toggled) state.append('toggle', key);
  return state;
}

/**
 * Gives the event that was selected, for the caller to look up.
 * @param {import('./timeline.js').Timeline} timeline
 * @param {URLSearchParams} state
 * @returns {EventAddress | null}
 */
export function restoreTimeline(timeline, state) {
  const { view, rows, layout } = timeline;
  /** @type {(text: string | null) => number | undefined} */
  const number = (text) => (text && Number.isFinite(Number(text)) ? Number(text) : undefined);
  view.place(number(state.get('from')) ?? layout?.first_view ?? view.start, number(state.get('to')) ?? view.end);
  rows.foldsAll = state.has('folded') ? state.get('folded') === '1' : null;
  rows.toggled = new Set(state.getAll('toggle'));
  timeline.arrange();
  timeline.scroller.scrollTop = number(state.get('y')) ?? 0;
  const [from = 0, to = 0] = (state.get('stretch') ?? '').split('_').map(number);
  timeline.stretch = from < to ? [from, to] : null;

  const [track, lane, start] = [state.get('track'), number(state.get('lane')) ?? 0, number(state.get('start'))];
  return track === null || start === undefined ? null : { track, lane: Math.abs(Math.trunc(lane)), start };
}
