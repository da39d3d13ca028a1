// The parts of a `Box`.

/** By their numbers in the trace's format. */
const KINDS = ['range', 'task', 'frame', 'mark', 'counter', 'api', 'kernel', 'copy', 'device_range'];

/** @param {Box} box */
export const boxStart = (box) => box[0] - (box[6] ?? 0);

/** @param {Box} box */
export const boxEnd = (box) => boxStart(box) + (box[7] ?? box[1]);

/** @param {Box} box */
export const boxCount = (box) => box[4] ?? 1;

/** @param {Box} box */
export const boxBusy = (box) => box[5] ?? box[1];

/** @param {Box} box */
export const boxKind = (box) => KINDS[box[3] >> 1];

/** @param {Box} box */
export const isUnfinished = (box) => box[3] % 2 === 1;

/**
 * The box at a time, or else the nearest within `slack`. Of several, it is the one with the longest event.
 * @param {Box[]} boxes
 * @param {number} ns
 * @param {number} slack
 */
export function boxNear(boxes, ns, slack) {
  let [best, least] = [/** @type {Box | undefined} */ (undefined), slack];
  for (const box of boxes) {
    const distance = Math.max(0, boxStart(box) - ns, ns - boxEnd(box));
    if (distance < least || (distance === least && box[1] > (best?.[1] ?? -1))) [best, least] = [box, distance];
  }
  return best;
}
