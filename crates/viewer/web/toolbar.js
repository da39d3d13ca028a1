// The bar at the top of both pages, and the list of keys.

import { button, element, fill } from './dom.js';

const CONTROLS = [
  ['Zoom', 'wheel, pinch, W and S'],
  ['Pan', 'drag, two fingers sideways, Shift and wheel, A and D'],
  ['Scroll', 'drag, wheel over the names, Page Up and Page Down'],
  ['Whole trace', '0, or a double click on the overview'],
  ['Select an event', 'click, arrow keys'],
  ['Zoom to the selection', 'double click, F'],
  ['Select a stretch', 'drag on the ruler, Shift and drag; M takes the event’s, or all that is in view'],
  ['Clear the selection', 'Esc'],
  ['Search', '/, then Enter for the next and Shift+Enter for the previous; Esc leaves'],
  ['Fold', 'click a name, or Enter on it'],
];

export class Toolbar {
  title = element('h1');
  search = element('input', {
    id: 'search',
    type: 'search',
    placeholder: 'Search',
    ariaLabel: 'Search the timeline',
    spellcheck: false,
  });
  result = element('output', { id: 'matches' });
  help = element('dialog', { ariaLabel: 'Mouse and keys' });
  /** For a page's own buttons. */
  extra = element('span', { className: 'extra' });

  /**
   * @param {HTMLElement} container
   * @param {{ find: (isBackward: boolean) => void, leaveSearch: () => void, switchTheme: () => void }} actions
   */
  constructor(container, { find, leaveSearch, switchTheme }) {
    /** @type {(text: string, label: string, onclick: () => void) => HTMLElement} */
    const icon = (text, label, onclick) =>
      element('button', { type: 'button', className: 'icon', title: label, ariaLabel: label, onclick }, text);
    this.search.onkeydown = (event) => {
      if (event.key === 'Enter') find(event.shiftKey);
      if (event.key === 'Escape') setTimeout(leaveSearch);
    };
    fill(
      this.help,
      element('h2', {}, 'Mouse and keys'),
      element('dl', {}, ...CONTROLS.flatMap(([what, how]) => [element('dt', {}, what), element('dd', {}, how)])),
      element(
        'p',
        {},
        'Where calls lie too close to be told apart, the shade shows how much of the time they take, and bars in a strong colour show those that took much longer than the rest.',
      ),
      button('Close', () => this.help.close()),
    );
    fill(
      container,
      element('span', { className: 'brand' }, element('i'), element('span', {}, 'rangemark')),
      this.title,
      this.extra,
      element(
        'search',
        {},
        this.result,
        this.search,
        icon('‹', 'Previous match', () => find(true)),
        icon('›', 'Next match', () => find(false)),
      ),
      icon('◐', 'Light or dark', switchTheme),
      icon('?', 'Mouse and keys', () => this.help.showModal()),
      this.help,
    );
  }
}
