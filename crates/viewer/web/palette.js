// The colours of the canvases, which cannot use the style sheet's directly.

const HUES = [250, 58, 150, 305, 92, 190, 355, 122, 278, 25, 220];
export const SHADES = 6;

/** @param {string} name */
export function hueOf(name) {
  let hash = 0x811c9dc5;
  for (let index = 0; index < Math.min(name.length, 96); index++)
    hash = Math.imul(hash ^ name.charCodeAt(index), 0x01000193);
  return HUES[(hash >>> 8) % HUES.length];
}

/** @typedef {{ fill: string, strong: string, shades: string[] }} NameColours */

export class Palette {
  /** @type {Map<string, NameColours>} */
  #byName = new Map();
  /** @type {Map<string, CanvasPattern>} */
  #hatches = new Map();

  constructor() {
    const style = getComputedStyle(document.documentElement);
    const variable = (/** @type {string} */ name) => style.getPropertyValue(`--${name}`);
    this.isDark = document.documentElement.dataset.theme === 'dark';
    this.ink = variable('ink');
    this.faint = variable('faint');
    this.paper = variable('paper');
    this.shade = variable('shade');
    this.line = variable('line');
    this.accent = variable('accent');
    this.warning = variable('warning');
    this.danger = variable('danger');
  }

  /**
   * `shades` go from nearly idle to always busy.
   * @param {string} name
   */
  of(name) {
    let colours = this.#byName.get(name);
    if (!colours) {
      const hue = hueOf(name);
      // Lightness in OKLCH is the same to the eye whatever the hue. The style sheet's `--box` is the last shade.
      const [pale, full, strong] = this.isDark ? [0.32, 0.48, 0.72] : [0.93, 0.83, 0.6];
      const shades = Array.from({ length: SHADES }, (_, level) => {
        const share = level / (SHADES - 1);
        return `oklch(${pale + (full - pale) * share} ${0.04 + 0.05 * share} ${hue})`;
      });
      colours = { fill: shades[SHADES - 1], strong: `oklch(${strong} 0.13 ${hue})`, shades };
      this.#byName.set(name, colours);
    }
    return colours;
  }

  /**
   * Diagonal stripes.
   * @param {string} colour
   */
  hatch(colour) {
    let pattern = this.#hatches.get(colour);
    if (!pattern) {
      const tile = /** @type {OffscreenCanvasRenderingContext2D} */ (new OffscreenCanvas(8, 8).getContext('2d'));
      Object.assign(tile, { strokeStyle: colour, globalAlpha: 0.4, lineWidth: 1.2 });
      tile.stroke(new Path2D('M-2 2l4-4M0 8l8-8M6 10l4-4'));
      pattern = /** @type {CanvasPattern} */ (tile.createPattern(tile.canvas, 'repeat'));
      this.#hatches.set(colour, pattern);
    }
    return pattern;
  }
}
