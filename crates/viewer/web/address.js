// Keeping the view in the page's address, so that reloading and Back work.
//
// A jump or a selection is one entry of the history. So is a gesture, however many steps it has.

/** A change this long after the last starts a new gesture. */
const GESTURE_PAUSE_MS = 700;
/** Browsers limit how often the history may change. */
const WRITE_DELAY_MS = 120;

export class Address {
  #lastGesture = -Infinity;
  #timer = 0;
  #wantsEntry = false;

  /**
   * @param {() => URLSearchParams} describe
   * @param {(state: URLSearchParams) => void} restore
   */
  constructor(describe, restore) {
    this.describe = describe;
    addEventListener('popstate', () => {
      clearTimeout(this.#timer);
      [this.#timer, this.#wantsEntry, this.#lastGesture] = [0, false, -Infinity];
      restore(Address.read());
    });
  }

  static read() {
    return new URLSearchParams(location.hash.slice(1));
  }

  /** Something has changed that Back should undo. */
  step() {
    this.#wantsEntry = true;
    this.#lastGesture = -Infinity;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#write());
  }

  /** The same, as a part of a gesture. */
  gesture() {
    if (performance.now() - this.#lastGesture > GESTURE_PAUSE_MS) this.step();
    else this.amend();
    this.#lastGesture = performance.now();
  }

  /** Something has changed that only a reload should keep. */
  amend() {
    this.#timer ||= setTimeout(() => this.#write(), WRITE_DELAY_MS);
  }

  #write() {
    const state = String(this.describe());
    if (state !== String(Address.read()))
      history[this.#wantsEntry ? 'pushState' : 'replaceState'](null, '', `#${state}`);
    [this.#timer, this.#wantsEntry] = [0, false];
  }
}
