// Making elements. Text from a trace enters a page only as text nodes and properties, never as markup.

/** @typedef {Node | string | null | undefined | false} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<Omit<HTMLElementTagNameMap[Tag], 'style'>> & { style?: string }} properties
 * @param {Child[]} children
 */
export function element(tag, properties = {}, ...children) {
  const made = document.createElement(tag);
  Object.assign(made, properties);
  fill(made, ...children);
  return made;
}

/**
 * @param {Element} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
  parent.replaceChildren(...children.flatMap((child) => (child ? [child] : [])));
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} label
 * @param {() => void} onclick
 * @param {string} title
 */
export function button(label, onclick, title = '') {
  return element('button', { type: 'button', onclick, title }, label);
}

/** @param {string[]} notes */
export function noteList(notes) {
  return notes.map((note) => element('p', { className: 'note' }, note));
}

/**
 * Gives one of several elements the group's only stop for the Tab key.
 * @param {Iterable<HTMLElement>} group
 * @param {HTMLElement | undefined} chosen
 */
export function setTabStop(group, chosen) {
  for (const item of group) item.tabIndex = item === chosen ? 0 : -1;
}

/**
 * The step to the right and down that an arrow key asks for. It is empty for any other key.
 * @param {KeyboardEvent} event
 * @returns {number[]}
 */
export function arrowStep({ key }) {
  return { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[key] ?? [];
}

/**
 * Lets two keys, Home and End move the focus among some elements, which have one stop for the Tab key.
 * @param {HTMLElement} container
 * @param {string} selector
 * @param {[back: string, forward: string]} keys
 */
export function moveFocusWith(container, selector, [back, forward]) {
  const items = () => /** @type {HTMLElement[]} */ ([...container.querySelectorAll(selector)]);
  container.addEventListener('focusin', ({ target }) => {
    const all = items();
    const focused = all.find((item) => item === target);
    if (focused) setTabStop(all, focused);
  });
  container.addEventListener('keydown', (event) => {
    const all = items();
    const index = all.findIndex((item) => item === event.target);
    const next = { [back]: index - 1, [forward]: index + 1, Home: 0, End: all.length - 1 }[event.key];
    if (index < 0 || next === undefined) return;
    event.preventDefault();
    all[next]?.focus();
  });
}

/**
 * Sizes a canvas for the screen's density, and clears it.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function prepareCanvas(canvas, width, height) {
  const [pixelsWide, pixelsHigh] = [width, height].map((size) => Math.round(size * devicePixelRatio));
  if (canvas.width !== pixelsWide || canvas.height !== pixelsHigh) {
    Object.assign(canvas, { width: pixelsWide, height: pixelsHigh });
    Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  }
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
  context.reset();
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = '11px system-ui, sans-serif';
  context.textBaseline = 'middle';
  return context;
}

/**
 * Calls `move` until the pointer that has just been pressed is released, and then `release`.
 * @param {PointerEvent} press
 * @param {(event: PointerEvent, dx: number, dy: number) => void} move
 * @param {(hasMoved: boolean) => void} [release]
 */
export function followDrag(press, move, release) {
  const target = /** @type {HTMLElement} */ (press.currentTarget);
  let hasMoved = false;
  target.setPointerCapture(press.pointerId);
  const listening = new AbortController();
  target.addEventListener(
    'pointermove',
    (event) => {
      const [dx, dy] = [event.clientX - press.clientX, event.clientY - press.clientY];
      hasMoved ||= Math.hypot(dx, dy) > 3;
      if (hasMoved) move(event, dx, dy);
    },
    listening,
  );
  target.addEventListener('pointerup', () => release?.(hasMoved), listening);
  target.addEventListener('lostpointercapture', () => listening.abort(), listening);
}
