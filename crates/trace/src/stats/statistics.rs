//! All the rows of a trace: reading them, and putting them in order.

use std::sync::atomic::AtomicU64;

use super::grouping::Grouping;
use super::hints;
use super::imbalance::Imbalance;
use super::labels::RowLabels;
use super::metric::Metric;
use super::row::Row;
use super::row_set::RowSet;
use super::sink::FlatSink;
use crate::sort::sorted_indices;
use crate::text::units;
use crate::{Count, Error, Findings, Kind, Reading, Selection, Trace};

/// What the selected events of a trace add up to.
pub struct Statistics {
    /// In no set order until they are [arranged](Self::arrange). In a tree, each comes before those below it.
    pub rows: Vec<Row>,
    /// How many rows were cut from `rows` and `imbalance` on request.
    pub rows_left_out: usize,
    /// What they have been sorted by, unless that is their names.
    pub sorted_by: Option<Metric>,
    /// Whether the rows are a call tree.
    pub is_tree: bool,
    /// The groups that `rows` and `imbalance` refer to.
    pub grouping: Grouping,
    /// The largest loss first.
    pub imbalance: Vec<Imbalance>,
    /// Events that happened but are not in the trace.
    pub lost: u64,
    /// Wrong calls by the program.
    pub misuse: u64,
    /// Whether events may be missing beyond those counted as lost.
    pub partial: bool,
    /// The patterns that very many names were [folded](crate::fold) into.
    pub folded: Vec<String>,
    /// What the user should know: losses, failures and hints.
    pub notes: Vec<String>,
}

impl Statistics {
    /// Reads a row for each label and kind, adding to `progress` as [`Trace::read_with_progress`] does.
    pub fn flat(
        trace: &Trace,
        selection: &Selection,
        labels: &RowLabels,
        grouping: Grouping,
        progress: &AtomicU64,
    ) -> Result<Self, Error> {
        let new_sink = || FlatSink::new(trace, labels, &grouping);
        #[cfg(feature = "seek")]
        let Reading { sinks, findings } = trace.read_sliced(selection, progress, new_sink)?;
        #[cfg(not(feature = "seek"))]
        let Reading { sinks, findings } = trace.read_with_progress(selection, progress, new_sink)?;
        let mut row_set = RowSet::default();
        let mut group_times = Vec::new();
        for sink in sinks {
            sink.finish(&mut row_set, &mut group_times);
        }
        let mut rows = row_set.into_rows(labels);
        // A row with no event of its own is a range that launched selected work, but is not selected itself.
        let mut with_events = Vec::with_capacity(rows.len());
        for (index, row) in rows.iter().enumerate() {
            if row.totals.calls() + row.totals.unfinished > 0 {
                with_events.push(index);
            }
        }
        keep_rows(&mut rows, &with_events);

        let imbalance = Imbalance::all(&group_times, labels, &grouping);
        let mut statistics = Self::of_rows(rows, grouping, findings, trace, selection);
        statistics.imbalance = imbalance;
        Ok(statistics)
    }

    /// Puts rows together with what their reading found, and adds the hints.
    pub fn of_rows(
        rows: Vec<Row>,
        grouping: Grouping,
        mut findings: Findings,
        trace: &Trace,
        selection: &Selection,
    ) -> Self {
        hints::add(&mut findings, trace, selection, &rows);
        Self {
            rows,
            rows_left_out: 0,
            sorted_by: None,
            is_tree: false,
            grouping,
            imbalance: Vec::new(),
            lost: findings.lost,
            misuse: findings.misuse,
            partial: is_partial(trace, &findings),
            folded: trace.folded.clone(),
            notes: findings.notes,
        }
    }

    /// Sorts the rows of a flat report as [`order`](Self::order) does. `top` keeps that many of each kind in each
    /// group, and of the imbalance.
    pub fn arrange(&mut self, metric: Option<Metric>, top: Option<usize>) {
        let top = top.unwrap_or(usize::MAX);
        let mut kept = Vec::new();
        let mut group = 0;
        let mut seen_of_kind = [0; Kind::ALL.len()];
        for &index in &self.order(metric) {
            let row = &self.rows[index];
            if row.group != group {
                group = row.group;
                seen_of_kind = [0; Kind::ALL.len()];
            }
            if seen_of_kind[row.kind as usize] < top {
                kept.push(index);
            }
            seen_of_kind[row.kind as usize] += 1;
        }
        self.rows_left_out += self.rows.len() - kept.len();
        keep_rows(&mut self.rows, &kept);
        self.shorten_imbalance(top);
    }

    /// The indices of the rows, group by group: the largest first, or by name if there is no metric.
    pub fn order(&self, metric: Option<Metric>) -> Vec<usize> {
        let mut sizes = Vec::with_capacity(self.rows.len());
        for row in &self.rows {
            sizes.push(match metric {
                Some(metric) => metric.of(&row.totals),
                None => 0.0,
            });
        }
        let rows = &self.rows;
        sorted_indices(rows.len(), &|a, b| {
            let by_size = rows[a].group.cmp(&rows[b].group).then(f64::total_cmp(&sizes[b], &sizes[a]));
            if by_size.is_eq() { rows[a].compare_names(&rows[b]) } else { by_size }
        })
    }

    /// Keeps the first `top` rows of the imbalance.
    pub fn shorten_imbalance(&mut self, top: usize) {
        self.rows_left_out += self.imbalance.len().saturating_sub(top);
        self.imbalance.truncate(top);
    }
}

fn is_partial(trace: &Trace, findings: &Findings) -> bool {
    let mut is_partial = findings.damaged || trace.has_wrapped();
    for (count, _) in &findings.counts {
        is_partial |= *count == Count::LostEnd;
    }
    for process in &trace.processes {
        is_partial |= process.ending.may_go_on();
    }
    is_partial
}

/// Keeps the rows with these indices, in this order. It works in place, since the rows are much of a large report's
/// memory.
pub fn keep_rows(rows: &mut Vec<Row>, indices: &[usize]) {
    const DROPPED: usize = usize::MAX;
    let mut destinations = vec![DROPPED; rows.len()];
    for (destination, &index) in indices.iter().enumerate() {
        destinations[index] = destination;
    }
    for index in 0..rows.len() {
        while destinations[index] != index && destinations[index] != DROPPED {
            let destination = destinations[index];
            rows.swap(index, destination);
            destinations.swap(index, destination);
        }
    }
    rows.truncate(indices.len());
}

/// What to say of rows that were cut on request.
pub fn rows_left_out_note(count: usize) -> String {
    format!("{} not shown; `rangemark report` without --top shows all", units::counted(count as u64, "row"))
}
