// The timeline within a report: every lane from end to end, as finely as the page had room for.

import { boxBusy, boxCount, boxEnd, boxKind, boxStart, isUnfinished } from './boxes.js';
import { nameMatcher } from './glob.js';

/** @typedef {{ process: Process, track: Track, lane: number, boxes: Box[] }} EmbeddedLane */

/** @implements {TraceSource} */
export class Embedded {
  /** By track and lane, from the top. @type {Map<string, EmbeddedLane>} */
  #lanes = new Map();

  /**
   * @param {Outline} outline
   * @param {Row[]} rows
   */
  constructor({ layout, tile, limits }, rows) {
    this.names = tile.names;
    this.isExact = !limits.length;
    this.rows = rows;
    for (const process of layout.processes) {
      for (const track of process.tracks) {
        for (let lane = 0; lane < track.lanes; lane++) {
          this.#lanes.set(`${lane} ${track.key}`, { process, track, lane, boxes: tile.lanes[this.#lanes.size] });
        }
      }
    }
  }

  /** @type {TraceSource['tile']} */
  async tile(from, to, requests) {
    const lanes = requests.map(({ track, lane, bins }) => {
      const all = this.#lanes.get(`${lane} ${track}`)?.boxes ?? [];
      // A counter's last value before the view holds at its edge.
      const first = Math.max(
        0,
        all.findLastIndex((box) => boxEnd(box) < from),
      );
      return summed(
        all.slice(first).filter((box) => boxStart(box) <= to),
        (to - from) / bins,
      );
    });
    return { lanes, names: this.names };
  }

  /** @type {TraceSource['event']} */
  async event({ track, lane, start }) {
    const found = this.#lanes.get(`${lane} ${track}`);
    const box = found?.boxes.findLast((box) => box[0] === start);
    return found && box ? this.#details(found, box) : null;
  }

  /** @type {TraceSource['call']} */
  async call(call, kind) {
    for (const lane of this.#lanes.values()) {
      const box =
        lane.process.key === call.process && lane.boxes.find((box) => isCall(box, call) && boxKind(box) === kind);
      if (box) return this.#details(lane, box);
    }
    return null;
  }

  /** @type {TraceSource['search']} */
  async search({ pattern, is_backward: isBackward, after, from }) {
    const matches = nameMatcher(pattern);
    const wanted = new Set(Object.entries(this.names).flatMap(([id, name]) => (matches(name) ? [Number(id)] : [])));
    const found = [...this.#lanes.values()].flatMap((lane) =>
      lane.boxes.filter((box) => wanted.has(box[2])).map((box) => ({ lane, box })),
    );
    found.sort((a, b) => a.box[0] - b.box[0]);
    if (isBackward) found.reverse();
    const current = found.findLastIndex(
      ({ lane, box }) => box[0] === after?.start && lane.track.key === after.track && lane.lane === after.lane,
    );
    const here = after?.start ?? from;
    const next =
      (current >= 0 ? found[current + 1] : found.find(({ box }) => (isBackward ? box[0] <= here : box[0] >= here))) ??
      found[0];
    return { matches: this.isExact ? found.length : null, found: next ? this.#details(next.lane, next.box) : null };
  }

  /**
   * Only the slowest calls have their arguments here.
   * @param {EmbeddedLane} found
   * @param {Box} box
   * @returns {Details}
   */
  #details({ process, track, lane }, box) {
    const [name, kind] = [this.names[box[2]], boxKind(box)];
    const isIt = (/** @type {Call} */ call) => call.process === process.key && isCall(box, call);
    const row = this.rows.find((row) => row.kind === kind && row.slowest?.some(isIt));
    return {
      event: { track: track.key, lane, start: box[0], duration: box[1], name },
      name,
      kind,
      unfinished: isUnfinished(box),
      value: kind === 'counter' && boxCount(box) === 1 ? String(box[10] ?? 'not a number') : null,
      thread: track.kind === 'thread' ? track.title : undefined,
      process: `${process.title} on ${process.host}`,
      site: row?.site,
      args: row?.slowest?.find(isIt)?.args,
    };
  }
}

/** @type {(box: Box, call: Call) => boolean} */
const isCall = (box, call) => box[0] === call.start && box[1] === call.duration && box[2] === call.name_id;

/**
 * Joins the narrow boxes that start in one bin, as the command does.
 * @param {Box[]} boxes
 * @param {number} bin
 */
function summed(boxes, bin) {
  const binOf = (/** @type {Box} */ box) => (boxEnd(box) - boxStart(box) > bin ? NaN : Math.floor(boxStart(box) / bin));
  /** @type {Box[]} */
  const joined = [];
  let lastBin = NaN;
  for (const box of boxes) {
    const last = joined[joined.length - 1];
    if (binOf(box) === lastBin) {
      const [start, duration, name, flags] = box[1] > last[1] ? box : last;
      const [from, to] = [boxStart(last), Math.max(boxEnd(last), boxEnd(box))];
      const [low, high] = [
        Math.min(last[8] ?? Infinity, box[8] ?? Infinity),
        Math.max(last[9] ?? -Infinity, box[9] ?? -Infinity),
      ];
      const [count, busy] = [boxCount(last) + boxCount(box), boxBusy(last) + boxBusy(box)];
      joined[joined.length - 1] = [
        start,
        duration,
        name,
        flags,
        count,
        busy,
        start - from,
        to - from,
        low,
        high,
        box[10],
      ];
    } else {
      joined.push(box);
      lastBin = binOf(box);
    }
  }
  return joined;
}
