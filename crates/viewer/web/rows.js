// Where each process and track stands on the screen, and which are folded.
//
// A folded process keeps the outermost lanes of its busiest thread, drawn thin, so that ranks can be compared.

const LANE_HEIGHT = 18;
const PROCESS_HEIGHT = 26;
const COUNTER_HEIGHT = 40;
const PADDING = 3;
/** With more than these, they start folded. */
const MAX_OPEN_PROCESSES = 4;
const MAX_OPEN_LANES = 32;
/** What is left of each when it is folded. */
const FOLDED_PROCESS_LANES = 4;
const FOLDED_TRACK_LANES = 32;

/**
 * @typedef {object} ScreenRow
 * @property {string} key
 * @property {Process} process
 * @property {boolean} isProcess
 * @property {Track | undefined} track Whose lanes it shows.
 * @property {boolean} isFolded
 * @property {boolean} canFold
 * @property {number} top
 * @property {number} height
 * @property {number} lanes
 * @property {number} laneHeight
 */

export class ScreenRows {
  /** @type {ScreenRow[]} */
  all = [];
  height = 0;
  /** @type {Process[]} */
  processes = [];
  /** The keys of those that are not as they start. @type {Set<string>} */
  toggled = new Set();
  /** Whether processes start folded, if the user has chosen that. @type {boolean | null} */
  foldsAll = null;
  /** By the key of a track: its row, or that of its folded process. @type {Map<string, ScreenRow>} */
  #byTrack = new Map();

  get startFolded() {
    return this.foldsAll ?? this.processes.length > MAX_OPEN_PROCESSES;
  }

  arrange() {
    this.all = [];
    this.height = 0;
    this.#byTrack.clear();
    for (const process of this.processes) {
      const isFolded = this.startFolded !== this.toggled.has(process.key);
      const track = isFolded ? busiestTrack(process) : undefined;
      const lanes = Math.min(track?.lanes ?? 0, FOLDED_PROCESS_LANES);
      const laneHeight = Math.floor((PROCESS_HEIGHT - 2 * PADDING) / Math.max(lanes, 1));
      const header = { key: process.key, process, isProcess: true, track, isFolded, canFold: true, lanes, laneHeight };
      const row = this.#add(header, PROCESS_HEIGHT);
      for (const track of process.tracks) this.#byTrack.set(track.key, isFolded ? row : this.#addTrack(process, track));
    }
  }

  /**
   * @param {Process} process
   * @param {Track} track
   */
  #addTrack(process, track) {
    const canFold = track.lanes > 1;
    const isFolded = canFold && track.lanes > MAX_OPEN_LANES !== this.toggled.has(track.key);
    const lanes = isFolded ? Math.min(track.lanes, FOLDED_TRACK_LANES) : track.lanes;
    const openHeight = track.kind === 'counter' ? COUNTER_HEIGHT : LANE_HEIGHT;
    const laneHeight = isFolded ? Math.max(3, Math.floor(LANE_HEIGHT / lanes)) : openHeight;
    const height = Math.max(lanes * laneHeight, LANE_HEIGHT) + 2 * PADDING;
    return this.#add(
      { key: track.key, process, isProcess: false, track, isFolded, canFold, lanes, laneHeight },
      height,
    );
  }

  /**
   * @param {Omit<ScreenRow, 'top' | 'height'>} fields
   * @param {number} height
   */
  #add(fields, height) {
    const row = { ...fields, top: this.height, height };
    this.all.push(row);
    this.height += height;
    return row;
  }

  /** @param {string} key */
  toggle(key) {
    if (!this.toggled.delete(key)) this.toggled.add(key);
    this.arrange();
  }

  toggleAll() {
    this.foldsAll = !this.startFolded;
    for (const process of this.processes) this.toggled.delete(process.key);
    this.arrange();
  }

  /**
   * Unfolds what hides a lane.
   * @param {EventAddress} address
   */
  unfold({ track, lane }) {
    for (let row = this.#byTrack.get(track); row?.isFolded; row = this.#byTrack.get(track)) {
      if (!row.isProcess && lane < row.lanes) return;
      this.toggle(row.key);
    }
  }

  /**
   * Those that reach between two heights.
   * @param {number} top
   * @param {number} bottom
   */
  between(top, bottom) {
    return this.all.filter((row) => row.top + row.height > top && row.top <= bottom);
  }

  /**
   * The top and height of a lane. One that is folded away has those of the row that hides it.
   * @param {{ track: string, lane: number }} address
   * @returns {[top: number, height: number] | undefined}
   */
  place({ track, lane }) {
    const row = this.#byTrack.get(track);
    if (!row) return undefined;
    const isDrawn = row.track?.key === track && lane < row.lanes;
    return isDrawn ? [laneTop(row, lane), row.laneHeight] : [row.top, row.height];
  }
}

/**
 * @param {ScreenRow} row
 * @param {number} lane
 */
export const laneTop = (row, lane) => row.top + PADDING + lane * row.laneHeight;

/**
 * Those of its process, and of its own track.
 * @param {ScreenRow} row
 */
export const gapsOf = (row) => [...row.process.gaps, ...(row.track?.gaps ?? [])];

/**
 * The numbers of a row's lanes that reach between two heights.
 * @param {ScreenRow} row
 * @param {number} top
 * @param {number} bottom
 */
export function lanesBetween(row, top, bottom) {
  const laneAt = (/** @type {number} */ y) => Math.floor((y - laneTop(row, 0)) / row.laneHeight);
  const [first, last] = [Math.max(0, laneAt(top)), Math.min(row.lanes - 1, laneAt(bottom))];
  return Array.from({ length: Math.max(0, last - first + 1) }, (_, index) => first + index);
}

/** @param {Process} process */
function busiestTrack(process) {
  const timed = process.tracks.filter((track) => track.kind !== 'counter');
  return timed.sort((a, b) => Number(b.kind === 'thread') - Number(a.kind === 'thread') || b.events - a.events)[0];
}
