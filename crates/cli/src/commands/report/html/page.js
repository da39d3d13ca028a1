// Text from the trace enters the page only as text nodes and `title` properties, never as markup.
'use strict';
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId('data').textContent);
const MAX_ROWS = 500;
const LEVEL_PX = 22;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function scaled(number, units) {
  let unit = 0;
  for (; number >= 999.5 && unit < units.length - 1; unit++) number /= 1000;
  return `${unit && number < 999.5 ? number.toPrecision(3) : Math.round(number)} ${units[unit]}`;
}
const time = (ns) => scaled(ns, ['ns', 'µs', 'ms', 's']);
const bytes = (n) => scaled(n, ['B', 'kB', 'MB', 'GB', 'TB']);
const number = (n) => n.toLocaleString('en', { maximumSignificantDigits: Number.isInteger(n) ? 21 : 6 });

const FORMATS = {
  Count: number, Nanoseconds: time, Bytes: bytes, BytesPerSecond: (n) => `${bytes(n)}/s`, CounterValue: number,
};

// A column is [heading, field, format]; one with no format holds text.
const metricColumns = (ofCounters) => data.metrics
  .filter(({ unit }) => (unit === 'CounterValue') === ofCounters)
  .map(({ heading, field, unit }) => [heading, field, FORMATS[unit]]);
const COLUMNS = [
  ['name', 'name'], ['domain', 'domain'], ['kind', 'kind'], ['where', 'group'], ...metricColumns(false),
  ['spread', 'stddev_ns', (_, row) => sparkline(row)], ['source', 'site'],
];
const COUNTER_COLUMNS = [
  ['name', 'name'], ['domain', 'domain'], ['where', 'group'], ['samples', 'calls', number], ...metricColumns(true),
];
const IMBALANCE_COLUMNS = [
  ['name', 'name'], ['domain', 'domain'], ['kind', 'kind'], ['least', 'least_ns', time], ['mean', 'mean_ns', time],
  ['most', 'most_ns', time], ['slowest', 'slowest'], ['source', 'site'],
];

function cell(row, [, field, format]) {
  if (row[field] == null) return element('td');
  if (format) return element('td', {}, format(row[field], row));
  return element('td', { className: 'text', title: row[field] }, row[field]);
}

// Returns the function that draws the table, with a filter for names.
function sortableTable(id, allColumns, rows, onChoose) {
  const isShown = (field, row) => row[field] || (row[field] === 0 && /^(value|least)_/.test(field));
  const columns = allColumns.filter(([, field]) => rows.some((row) => isShown(field, row)));
  let order = null, sign = -1, filter = '';
  byId(id).parentElement.hidden = !rows.length;

  function heading([title, field, format]) {
    const onclick = () => {
      sign = order === field ? -sign : format ? -1 : 1;
      order = field;
      const key = (row) => row[field] ?? (format ? -Infinity : '');
      rows.sort((a, b) => sign * ((key(a) > key(b)) - (key(a) < key(b))));
      draw();
    };
    const ariaSort = order !== field ? 'none' : sign < 0 ? 'descending' : 'ascending';
    return element('th', { className: format ? '' : 'text', ariaSort }, element('button', { onclick }, title));
  }
  function draw(newFilter = filter) {
    filter = newFilter.toLowerCase();
    const found = rows.filter((row) => row.name.toLowerCase().includes(filter));
    const line = (row) => element('tr', { onclick: () => onChoose?.(row), row }, ...columns.map((column) => cell(row, column)));
    byId(id).replaceChildren(
      element('thead', {}, element('tr', {}, ...columns.map(heading))),
      element('tbody', {}, ...found.slice(0, MAX_ROWS).map(line)));
    byId(id).createCaption().textContent = found.length > MAX_ROWS ? `The first ${MAX_ROWS} of ${number(found.length)} rows` : '';
  }
  draw();
  return draw;
}

// The bins are equally wide on a logarithmic scale from the shortest call to the longest. Heights are
// square roots, so that a few slow calls still show.
const heights = (bins) => bins.map((count) => count && Math.max(Math.sqrt(count / Math.max(...bins)), 0.05));
const edge = (row, share) => (row.min_ns + 1) * ((row.max_ns + 1) / (row.min_ns + 1)) ** share - 1;

function sparkline(row) {
  const svg = (tag) => document.createElementNS('http://www.w3.org/2000/svg', tag);
  const picture = svg('svg'), path = picture.appendChild(svg('path'));
  picture.setAttribute('width', 2 * row.bins.length);
  picture.setAttribute('height', 18);
  path.setAttribute('d', heights(row.bins).map((height, i) => `M${2 * i} 18v${-18 * height}h2V18z`).join(''));
  return picture;
}

function showDurations(row) {
  if (!row?.bins.length) return;
  const bins = row.bins.length;
  byId('bars').parentElement.hidden = false;
  byId('chosen').textContent = row.name;
  byId('chosen-figures').textContent = `calls: ${number(row.calls)}, p50: ${time(row.p50_ns)}, p99: ${time(row.p99_ns)}`;
  byId('bars').replaceChildren(...heights(row.bins).map((height, i) => element('div', {
    style: `height: ${100 * height}%`,
    title: `${number(row.bins[i])} from ${time(edge(row, i / bins))} to ${time(edge(row, (i + 1) / bins))}`,
  })));
  byId('ticks').replaceChildren(...[0, 0.25, 0.5, 0.75, 1].map((share) => element('span', {}, time(edge(row, share)))));
  for (const line of byId('rows').rows) line.classList.toggle('chosen', line.row === row);
}

function flameTree() {
  const root = { name: 'all', children: [] };
  const nodes = data.tree.map((node) => ({ ...node, width: node.width_ns, children: [] }));
  for (const node of nodes) (node.up = nodes[node.parent] ?? root).children.push(node);
  root.width = root.children.reduce((sum, child) => sum + child.width, 0);
  return root;
}

function drawFlame(focus, root) {
  const boxes = document.createDocumentFragment();
  let levels = 0;
  function box(node, level, left, share) {
    const hue = [...node.name.slice(0, 64)].reduce((hash, letter) => (hash * 31 + letter.codePointAt(0)) % 360, 7);
    levels = Math.max(levels, level + 1);
    boxes.append(element('button', {
      style: `top: ${level * LEVEL_PX}px; left: ${100 * left}%; width: ${100 * share}%; background: oklch(0.84 0.08 ${hue})`,
      title: `${[node.name, node.site].filter(Boolean).join('\n')}\n${time(node.width)}, ${(100 * node.width / root.width).toFixed(1)}% of all`,
      onclick() {
        drawFlame(node, root);
        showDurations(timed.find((row) => row.name === node.name && row.domain === node.domain && row.site == node.site));
      },
    }, node.name));
  }
  const above = [];
  for (let node = focus.up; node; node = node.up) above.unshift(node);
  above.forEach((node, level) => box(node, level, 0, 1));
  for (const pending = [[focus, above.length, 0]]; pending.length;) {
    let [node, level, left] = pending.pop();
    box(node, level, left, node.width / focus.width);
    for (const child of node.children) {
      if (child.width / focus.width > 0.0005) pending.push([child, level + 1, left]);
      left += child.width / focus.width;
    }
  }
  byId('flame').style.height = `${levels * LEVEL_PX}px`;
  byId('flame').replaceChildren(boxes);
}

const timed = data.rows.filter((row) => row.kind !== 'counter');
const root = flameTree();
for (const line of data.about) byId('about').append(element('div', {}, line));
for (const line of data.notes) byId('notes').append(element('div', {}, line));
byId('flame').parentElement.hidden = !root.width;
byId('bars').parentElement.hidden = true;
drawFlame(root, root);
const drawRows = sortableTable('rows', COLUMNS, timed, (row) => {
  showDurations(row);
  byId('bars').parentElement.scrollIntoView({ block: 'nearest' });
});
byId('search').oninput = (event) => drawRows(event.target.value);
sortableTable('counters', COUNTER_COLUMNS, data.rows.filter((row) => row.kind === 'counter'));
sortableTable('imbalance', IMBALANCE_COLUMNS, data.imbalance ?? []);
showDurations(timed.find((row) => row.calls > 1 && row.bins.length) ?? timed[0]);
