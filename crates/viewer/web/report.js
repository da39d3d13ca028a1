// The page of an HTML report.

import { Address } from './address.js';
import { byId, element, fill, noteList } from './dom.js';
import { Embedded } from './embedded.js';
import { Explorer } from './explorer.js';

/** @param {{ title: string, summary: Summary, timeline: Outline }} data */
function showReport({ title, summary, timeline }) {
  const explorer = new Explorer(new Embedded(timeline, summary.rows), { isDocument: true });
  const { layout } = timeline;
  explorer.setTitle(title);
  fill(byId('about'), ...layout.about.map((line) => element('p', {}, line)));
  fill(
    byId('notes'),
    ...noteList([...new Set([...summary.notes, ...layout.notes, ...summary.limits, ...timeline.limits])]),
  );
  byId('timeline-section').hidden = !layout.processes.some(({ tracks }) => tracks.length);
  byId('flame-section').hidden = !summary.tree.length;
  byId('gpu-section').hidden = !summary.gpu;
  explorer.timeline.setLayout(layout);
  explorer.showSummary(summary);
  explorer.restore(Address.read());
}

showReport(JSON.parse(byId('data').textContent));
