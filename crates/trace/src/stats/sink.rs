//! The sink that fills a flat report: a row for each label and kind.
//!
//! Nearly every event is a range that has ended, on the thread that last had a range of that name. Such an event takes
//! its row from `latest` and is added inline, within the reader's loop. All others take the slow path.
//!
//! Unless the report is split, all ranks share one row for a name, and yet the imbalance needs each rank's part of it.
//! That costs nothing per event, because a core reads one thread or process at a time. A thread's first event in a row
//! always takes the slow path, which notes the row's total. When the core moves on to another rank, what the noted rows
//! have gained since is that rank's part.

use super::grouping::Grouping;
use super::imbalance::GroupTime;
use super::labels::RowLabels;
use super::row_set::{RowId, RowKey, RowSet};
use super::totals::Totals;
use crate::{Event, Kind, NameId, Sink, ThreadId, Trace};

/// The kind of one of an event's [ancestors](crate::Details::ancestors).
#[inline]
pub fn ancestor_kind(trace: &Trace, name: NameId) -> Kind {
    if trace.name(name).source.is_gpu_runtime() { Kind::Api } else { Kind::Range }
}

/// The thread and row of the latest range with some name.
#[derive(Clone, Copy)]
struct LatestRange {
    thread: ThreadId,
    row: RowId,
}

/// A row that has had events since the groups' times were last taken.
struct ChangedRow {
    index: usize,
    total_before_ns: u64,
}

/// One core's part of a flat report.
pub(super) struct FlatSink<'a> {
    rows: RowSet,
    /// By name.
    latest: Vec<LatestRange>,
    trace: &'a Trace,
    labels: &'a RowLabels,
    grouping: &'a Grouping,
    /// The group of the last event that took the slow path.
    group: u32,
    changed: Vec<ChangedRow>,
    /// By row: whether it is in `changed`.
    is_changed: Vec<bool>,
    group_times: Vec<GroupTime>,
}

impl<'a> FlatSink<'a> {
    pub fn new(trace: &'a Trace, labels: &'a RowLabels, grouping: &'a Grouping) -> Self {
        Self {
            rows: RowSet::new(trace),
            latest: vec![LatestRange { thread: ThreadId(u32::MAX), row: RowId::NONE }; trace.names.len()],
            trace,
            labels,
            grouping,
            group: 0,
            changed: Vec::new(),
            is_changed: Vec::new(),
            group_times: Vec::new(),
        }
    }

    /// Adds what it has gathered to that of the other cores.
    pub fn finish(mut self, rows: &mut RowSet, group_times: &mut Vec<GroupTime>) {
        self.take_group_times();
        group_times.append(&mut self.group_times);
        rows.merge(self.rows);
    }

    #[inline(never)]
    fn add_slowly(&mut self, event: &Event<'_>) {
        let group = self.grouping.of_thread[event.thread.0 as usize];
        if group != self.group && !self.grouping.is_split {
            self.take_group_times();
        }
        self.group = group;
        let root = RowId::root(self.grouping.rows_of(event.thread));

        if Totals::is_launched(event) {
            for &name in &event.details.ancestors {
                let row = self.row(root, name, ancestor_kind(self.trace, name));
                if let Some(totals) = self.rows.totals(row) {
                    totals.add_launched(event);
                }
            }
            self.add_inferred(event);
        }
        let row = self.row(root, event.name, event.kind);
        if event.kind == Kind::Range {
            self.latest[event.name.0 as usize] = LatestRange { thread: event.thread, row };
        }
        let Some(index) = row.index() else { return };
        if self.grouping.compared() > 1 {
            self.note_change(index);
        }
        self.rows.totals[index].add(event);
    }

    /// Charges the ranges of the thread for which the work was launched, except those that have been charged as its own.
    fn add_inferred(&mut self, event: &Event<'_>) {
        let details = event.details;
        let Some(caller) = details.caller else { return };
        let group = self.grouping.of_thread[caller.0 as usize];
        let root = RowId::root(self.grouping.rows_of(caller));
        for &name in &details.inferred_ancestors {
            if group == self.group && details.ancestors.contains(&name) {
                continue;
            }
            let row = self.row(root, name, ancestor_kind(self.trace, name));
            if let Some(totals) = self.rows.totals(row) {
                totals.add_inferred(event);
            }
        }
    }

    #[inline(always)]
    fn row(&mut self, root: RowId, name: NameId, kind: Kind) -> RowId {
        match self.rows.cached(root, name, kind) {
            Some(row) => row,
            None => self.uncached_row(root, name, kind),
        }
    }

    #[cold]
    fn uncached_row(&mut self, root: RowId, name: NameId, kind: Kind) -> RowId {
        let key = RowKey { parent: root, label: self.labels.of(name), kind };
        let row = match self.rows.find(key) {
            Some(row) => row,
            None => {
                self.is_changed.push(false);
                self.rows.add(key, Box::default())
            }
        };
        self.rows.cache(root, name, kind, row);
        row
    }

    fn note_change(&mut self, index: usize) {
        if !self.is_changed[index] {
            self.is_changed[index] = true;
            self.changed
                .push(ChangedRow { index, total_before_ns: self.rows.totals[index].durations.total() });
        }
    }

    /// Gives what the changed rows have gained to the group whose rows they are, or else to the current group.
    #[cold]
    fn take_group_times(&mut self) {
        for changed in &self.changed {
            self.is_changed[changed.index] = false;
            let RowKey { parent, label, kind } = self.rows.keys[changed.index];
            let group = if self.grouping.is_split { parent.group() } else { self.group };
            let total_ns = self.rows.totals[changed.index].durations.total() - changed.total_before_ns;
            if total_ns > 0 && self.grouping.is_compared(group) {
                self.group_times.push(GroupTime { label, kind, group, total_ns });
            }
        }
        self.changed.clear();
    }
}

impl Sink for FlatSink<'_> {
    #[inline(always)]
    fn event(&mut self, event: &Event<'_>) {
        let is_usual = event.stacked && !event.unfinished && event.kind == Kind::Range;
        match self.latest.get(event.name.0 as usize) {
            Some(latest) if is_usual && latest.thread == event.thread => {
                if let Some(totals) = self.rows.totals(latest.row) {
                    totals.add_range(event);
                }
            }
            // The slow path gets a copy, so that the usual event can stay in registers.
            _ => self.add_slowly(&{ *event }),
        }
    }
}
