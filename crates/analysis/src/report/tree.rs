//! The call tree: a row for each path of nested names.
//!
//! The sink keeps the rows of each thread's open ranges on a stack. A begin finds the child of the top row and pushes
//! it, and the matching end pops it and adds to its totals. An event that does not nest, such as a task or a kernel,
//! carries the names of the ranges around its start, and the sink walks down that path from the root. So it does for a
//! linked range, with the path of its cause. Self time is still by thread, so it is the same as in a flat report.
//!
//! A program can have as many call paths as calls, so the cores share a [`PathQuota`]. It admits a path for all of them
//! or for none, so every row that is kept has all its calls.

use std::hash::BuildHasher;
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use rangemark_trace::chunks::ExportInput;
use rangemark_trace::stats::{
    Grouping, Metric, RowId, RowKey, RowLabels, RowSet, Statistics, ancestor_kind, keep_rows,
};
use rangemark_trace::text::units;
use rangemark_trace::{Event, Kind, NameId, Reading, Sink, ThreadId, Trace};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

/// Nested paths beyond this many are left out.
const MAX_PATHS: usize = 1 << 19;

/// What a report says if its tree has more call paths than it may hold.
pub fn path_limit_note() -> String {
    format!(
        "call paths past the first {} are left out, and count only in the totals above them; --group folds names",
        units::count(MAX_PATHS as u64)
    )
}

/// Reads the tree, and tells whether paths were left out of it.
pub(super) fn read(
    input: ExportInput<'_>,
    labels: &RowLabels,
    grouping: Grouping,
) -> Result<(Statistics, bool)> {
    let ExportInput { trace, selection, progress } = input;
    let quota = PathQuota::default();
    let new_sink = || TreeSink::new(trace, labels, &grouping, &quota);
    let Reading { sinks, mut findings } = trace.read_with_progress(selection, progress, new_sink)?;
    let mut rows = RowSet::default();
    let mut has_overflowed = false;
    for sink in sinks {
        has_overflowed |= sink.has_overflowed;
        rows.merge(sink.rows);
    }
    if has_overflowed {
        findings.notes.push(path_limit_note());
    }
    let mut statistics = Statistics::of_rows(rows.into_rows(labels), grouping, findings, trace, selection);
    statistics.is_tree = true;
    statistics.partial |= has_overflowed;
    Ok((statistics, has_overflowed))
}

/// Sorts siblings by the metric, and puts each row's children right after it. `top` keeps that many below each row,
/// and in each group that many outermost rows and that many counters.
pub(super) fn arrange(statistics: &mut Statistics, metric: Option<Metric>, top: usize) {
    let order = statistics.order(metric);
    let rows = &mut statistics.rows;
    let mut outermost = Vec::new();
    let mut children = vec![Vec::new(); rows.len()];
    let mut table_lengths = FxHashMap::default();
    for index in order {
        let row = &rows[index];
        if let Some(parent) = row.parent {
            children[parent].push(index);
            continue;
        }
        let length = table_lengths.entry((row.group, row.kind == Kind::Counter)).or_insert(0);
        if *length < top {
            *length += 1;
            outermost.push(index);
        }
    }

    let mut kept = Vec::new();
    let mut pending: Vec<_> = outermost.into_iter().rev().collect();
    while let Some(index) = pending.pop() {
        for &child in children[index].iter().take(top).rev() {
            rows[child].parent = Some(kept.len());
            pending.push(child);
        }
        kept.push(index);
    }
    statistics.rows_left_out += rows.len() - kept.len();
    keep_rows(rows, &kept);
}

/// The nested paths that have a row on any core, each known by a hash of all its labels. A collision only admits one
/// path more.
#[derive(Default)]
struct PathQuota {
    admitted: Mutex<FxHashSet<u64>>,
}

impl PathQuota {
    fn admit(&self, hash: u64) -> bool {
        let mut admitted = self.admitted.lock().unwrap_or_else(PoisonError::into_inner);
        if admitted.len() < MAX_PATHS {
            admitted.insert(hash);
            return true;
        }
        admitted.contains(&hash)
    }
}

/// One core's part of the tree.
struct TreeSink<'a> {
    rows: RowSet,
    /// By row: what the quota knows its path by.
    path_hashes: Vec<u64>,
    has_overflowed: bool,
    /// The thread of the latest event.
    thread: ThreadId,
    /// The parent of that thread's outermost rows.
    root: RowId,
    /// The rows of that thread's open ranges.
    open: Vec<RowId>,
    /// By thread: the same for the others.
    others_open: Vec<Vec<RowId>>,
    trace: &'a Trace,
    labels: &'a RowLabels,
    grouping: &'a Grouping,
    quota: &'a PathQuota,
}

impl<'a> TreeSink<'a> {
    fn new(trace: &'a Trace, labels: &'a RowLabels, grouping: &'a Grouping, quota: &'a PathQuota) -> Self {
        Self {
            rows: RowSet::new(trace),
            path_hashes: Vec::new(),
            has_overflowed: false,
            thread: ThreadId(u32::MAX),
            root: RowId::root(0),
            open: Vec::new(),
            others_open: vec![Vec::new(); trace.threads.len()],
            trace,
            labels,
            grouping,
            quota,
        }
    }

    #[inline(always)]
    fn follow(&mut self, thread: ThreadId) {
        if thread != self.thread {
            self.switch_to(thread);
        }
    }

    #[cold]
    fn switch_to(&mut self, thread: ThreadId) {
        if let Some(saved) = self.others_open.get_mut(self.thread.0 as usize) {
            *saved = std::mem::take(&mut self.open);
        }
        self.open = std::mem::take(&mut self.others_open[thread.0 as usize]);
        self.thread = thread;
        self.root = RowId::root(self.grouping.rows_of(thread));
    }

    /// Finds or adds a row. Past the quota it is [`RowId::NONE`], and so are all its children.
    #[inline(always)]
    fn child(&mut self, parent: RowId, name: NameId, kind: Kind) -> RowId {
        match self.rows.cached(parent, name, kind) {
            Some(row) => row,
            None => self.uncached_child(parent, name, kind),
        }
    }

    #[cold]
    #[inline(never)]
    fn uncached_child(&mut self, parent: RowId, name: NameId, kind: Kind) -> RowId {
        let key = RowKey { parent, label: self.labels.of(name), kind };
        let row = match self.rows.find(key) {
            Some(row) => row,
            None if parent == RowId::NONE => RowId::NONE,
            None => self.add_within_quota(key),
        };
        self.rows.cache(parent, name, kind, row);
        row
    }

    fn add_within_quota(&mut self, key: RowKey) -> RowId {
        let hash = match key.parent.index() {
            // Outermost rows are no more than a flat report has, so they are always kept.
            None => FxBuildHasher.hash_one((key.parent, key.label, key.kind)),
            Some(parent) => {
                let hash = FxBuildHasher.hash_one((self.path_hashes[parent], key.label, key.kind));
                if !self.quota.admit(hash) {
                    self.has_overflowed = true;
                    return RowId::NONE;
                }
                hash
            }
        };
        self.path_hashes.push(hash);
        self.rows.add(key, Box::default())
    }

    #[inline(always)]
    fn below_open(&mut self, event: &Event<'_>) -> RowId {
        let parent = self.open.last().copied().unwrap_or(self.root);
        self.child(parent, event.name, event.kind)
    }

    #[inline(never)]
    fn below_path(&mut self, path: &[NameId], name: NameId, kind: Kind) -> RowId {
        let mut parent = self.root;
        for &name in path {
            parent = self.child(parent, name, ancestor_kind(self.trace, name));
        }
        self.child(parent, name, kind)
    }

    /// On its way down, this also charges a kernel or copy to every range that was open when it was launched, on its
    /// own thread and on the one that it was launched for.
    fn below_ancestors(&mut self, event: &Event<'_>) -> RowId {
        let mut parent = self.root;
        for &name in &event.details.ancestors {
            parent = self.child(parent, name, ancestor_kind(self.trace, name));
            if let Some(totals) = self.rows.totals(parent) {
                totals.add_launched(event);
            }
        }
        if let Some(caller) = event.details.caller {
            let inferred = self.charge_caller(caller, event);
            if event.details.path() == event.details.inferred_ancestors {
                parent = inferred;
            }
        }
        self.child(parent, event.name, event.kind)
    }

    /// Gives the row of the caller's innermost range.
    fn charge_caller(&mut self, caller: ThreadId, event: &Event<'_>) -> RowId {
        let mut row = RowId::root(self.grouping.rows_of(caller));
        for &name in &event.details.inferred_ancestors {
            row = self.child(row, name, ancestor_kind(self.trace, name));
            if let Some(totals) = self.rows.totals(row) {
                totals.add_inferred(event);
            }
        }
        row
    }

    #[inline(never)]
    fn add_slowly(&mut self, event: &Event<'_>) {
        self.follow(event.thread);
        let row = match event.kind {
            _ if event.stacked => self.open.pop().unwrap_or(self.root),
            Kind::Counter => self.child(self.root, event.name, event.kind),
            Kind::Mark if event.depth > 0 && event.details.ancestors.is_empty() => self.below_open(event),
            _ => self.below_ancestors(event),
        };
        if let Some(totals) = self.rows.totals(row) {
            totals.add(event);
        }
    }
}

impl Sink for TreeSink<'_> {
    const NESTED: bool = true;

    #[inline(always)]
    fn begin(&mut self, range: &Event<'_>) {
        self.follow(range.thread);
        let row = match range.linked_to() {
            Some(cause) => self.below_path(&cause.path, range.name, range.kind),
            None => self.below_open(range),
        };
        self.open.push(row);
    }

    #[inline(always)]
    fn event(&mut self, event: &Event<'_>) {
        // The reader's inner loop has only bare events, so there this test is compiled away.
        let is_usual = event.stacked && !event.unfinished && (event.kind == Kind::Range || event.is_bare());
        if !is_usual {
            // The slow path gets a copy, so that the usual event can stay in registers.
            return self.add_slowly(&{ *event });
        }
        self.follow(event.thread);
        let row = self.open.pop().unwrap_or(self.root);
        if let Some(totals) = self.rows.totals(row) {
            totals.add_range(event);
        }
    }
}
