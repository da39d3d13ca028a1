// The flame graph: a button for each call path, as wide as its time.
//
// Siblings that are too narrow to be seen share one striped box, so that they do not look like their parent's own time.

import { arrowStep, element, fill, setTabStop } from './dom.js';
import { formatNumber, formatShare, formatTime } from './format.js';
import { hueOf } from './palette.js';

const LEVEL_HEIGHT = 22;
const MIN_BOX_WIDTH = 3;

/**
 * @typedef {object} FlameNode
 * @property {Row} row
 * @property {number} width In nanoseconds.
 * @property {FlameNode | null} up
 * @property {FlameNode[]} children
 * @property {boolean} isGroup It stands for its children.
 */

/** @typedef {{ node: FlameNode, level: number, left: number, share: number, box: HTMLElement }} DrawnBox */

/** @type {(members: FlameNode[], up: FlameNode) => FlameNode} */
const groupOf = (members, up) => ({
  row: { name: `(${formatNumber(members.length)} narrower)` },
  width: members.reduce((sum, member) => sum + member.width, 0),
  up,
  children: members,
  isGroup: true,
});

export class FlameGraph {
  /** @type {FlameNode} */
  #root = { row: { name: 'all' }, width: 0, up: null, children: [], isGroup: false };
  /** The node that has the whole width. */
  #focus = this.#root;
  /** @type {DrawnBox[]} */
  #drawn = [];

  /**
   * @param {HTMLElement} container
   * @param {(row: Row, context: import('./inspector.js').Fact[]) => void} onChoose
   */
  constructor(container, onChoose) {
    this.container = container;
    this.onChoose = onChoose;
    container.onkeydown = (event) => this.#moveFocus(event);
    let width = 0;
    new ResizeObserver(() => {
      if (width !== container.clientWidth) requestAnimationFrame(() => this.#draw());
      width = container.clientWidth;
    }).observe(container);
  }

  /** @param {FlameBox[]} tree */
  show(tree) {
    this.#focus = this.#root = { ...this.#root, children: [] };
    /** @type {FlameNode[]} */
    const nodes = [];
    for (const row of tree) {
      const up = nodes[row.parent ?? -1] ?? this.#root;
      nodes.push({ row, width: row.width_ns, up, children: [], isGroup: row.domain === undefined });
      up.children.push(nodes[nodes.length - 1]);
    }
    this.#root.width = this.#root.children.reduce((sum, child) => sum + child.width, 0);
    this.#draw();
  }

  #draw() {
    const hadFocus = this.#drawn.find(({ box }) => box === document.activeElement)?.node;
    const focus = this.#focus;
    this.#drawn = [];
    if (!focus.width) return fill(this.container, element('p', { className: 'empty' }, 'No range took any time.'));

    const above = [];
    for (let node = focus.up; node; node = node.up) above.unshift(node);
    above.forEach((node, level) => this.#add(node, level, 0, 1).classList.add('above'));
    const least = (MIN_BOX_WIDTH * focus.width) / (this.container.clientWidth || 1000);
    const pending = [{ node: focus, level: above.length, left: 0 }];
    for (let next = pending.pop(); next; next = pending.pop()) {
      let { node, level, left } = next;
      this.#add(node, level, left, node.width / focus.width);
      if (node.isGroup && node !== focus) continue;
      for (const child of visibleChildren(node, least)) {
        pending.push({ node: child, level: level + 1, left });
        left += child.width / focus.width;
      }
    }

    const boxes = this.#drawn.sort((a, b) => a.level - b.level || a.left - b.left).map(({ box }) => box);
    this.container.style.height = `${(this.#drawn[boxes.length - 1].level + 1) * LEVEL_HEIGHT}px`;
    fill(this.container, ...boxes);
    const stop = this.#drawn.find(({ node }) => node === hadFocus) ?? this.#drawn[above.length];
    setTabStop(boxes, stop.box);
    if (hadFocus) stop.box.focus({ preventScroll: true });
  }

  /**
   * @param {FlameNode} node
   * @param {number} level
   * @param {number} left
   * @param {number} share
   */
  #add(node, level, left, share) {
    const { row } = node;
    const figures = `${formatTime(node.width)} · ${formatShare(node.width / this.#root.width)}`;
    const box = element(
      'button',
      {
        type: 'button',
        className: node.isGroup ? 'group' : row.kind ? '' : node.up ? 'sampled' : 'root',
        style: `top: ${level * LEVEL_HEIGHT}px; left: ${100 * left}%; width: ${100 * share}%; --hue: ${hueOf(row.name)}`,
        title: [row.name, row.site, `${figures} of all`].filter(Boolean).join('\n'),
        onclick: () => {
          this.#focus = node;
          this.#draw();
          const path = [];
          for (let up = node.up; up?.up; up = up.up) if (!up.isGroup) path.unshift(up.row.name);
          this.onChoose(row, [
            [row.kind || node.isGroup || !node.up ? 'width' : 'sampled', figures],
            ['within', path.join(' › ')],
          ]);
        },
      },
      element('span', {}, row.name),
      element('small', {}, figures),
    );
    this.#drawn.push({ node, level, left, share, box });
    return box;
  }

  /** @param {KeyboardEvent} event */
  #moveFocus(event) {
    const here = this.#drawn.find(({ box }) => box === event.target);
    const [dx, dy] = arrowStep(event);
    if (!here || dx === undefined) return;
    event.preventDefault();
    const level = this.#drawn.filter((other) => other.level === here.level + dy);
    const overlaps = (/** @type {DrawnBox} */ other) =>
      other.left + other.share > here.left + 1e-9 && other.left < here.left + here.share - 1e-9;
    const next = dx ? level[level.indexOf(here) + dx] : level.find(overlaps);
    if (!next) return;
    setTabStop([here.box, next.box], next.box);
    next.box.focus();
  }
}

/**
 * A group whose members are still too narrow is split in two.
 * @param {FlameNode} node
 * @param {number} least
 */
function visibleChildren(node, least) {
  const wide = node.children.filter((child) => child.width >= least);
  const narrow = node.children.filter((child) => child.width < least);
  const half = narrow.length >> 1;
  if (node.isGroup && !wide.length && half)
    return [groupOf(narrow.slice(0, half), node), groupOf(narrow.slice(half), node)];
  const group = groupOf(narrow, node);
  return group.width >= least / MIN_BOX_WIDTH ? [...wide, narrow.length === 1 ? narrow[0] : group] : wide;
}
