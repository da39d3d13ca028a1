//! A whole report, and the order of its rows.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::sync::Arc;

use rangemark_format::Kind;

use super::paths::MAX_PATHS;
use super::{By, Imbalance, Row, Scope, Totals};
use crate::order::Order;
use crate::runs::Run;
use crate::text::units;

/// Everything that a report shows, in whatever format.
#[derive(Debug, Default)]
pub struct Report {
    /// Group by group. In a tree, each row comes before those below it.
    pub rows: Vec<Row>,
    /// Whether the rows are a call tree.
    pub is_tree: bool,
    /// How the rows are split.
    pub by: Option<By>,
    /// The spread of each name over those groups, or else over the ranks; the largest loss first.
    pub imbalance: Vec<Imbalance>,
    /// Events that happened but are not in the trace.
    pub lost: u64,
    /// Wrong calls by the program.
    pub misuse: u64,
    /// Whether events may be missing beyond those counted as lost.
    pub partial: bool,
    /// Whether a tree has more call paths than it may hold.
    pub overflowed: bool,
    /// The patterns that very many names were [folded](crate::fold) into.
    pub folded: Vec<String>,
    /// What the reader should know: losses, failures and hints.
    pub notes: Vec<String>,
    /// What it was asked to leave out.
    pub scope: Scope,
    /// What `rangemark record` ran.
    pub runs: Vec<Run>,
    /// The hosts' names, sorted.
    pub hosts: Vec<String>,
    /// How many ranks there are.
    pub ranks: u64,
    /// How many processes recorded.
    pub processes: u64,
    /// How many threads recorded.
    pub threads: u64,
}

/// A figure that rows can be sorted or compared by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Metric {
    Total,
    SelfTime,
    Calls,
    Mean,
    Min,
    P50,
    P99,
    Max,
    Stddev,
    Busy,
    Device,
}

impl Metric {
    /// Each, with the word for it.
    pub const ALL: [(Self, &str); 11] = [
        (Self::Total, "total"),
        (Self::SelfTime, "self"),
        (Self::Calls, "calls"),
        (Self::Mean, "mean"),
        (Self::Min, "min"),
        (Self::P50, "p50"),
        (Self::P99, "p99"),
        (Self::Max, "max"),
        (Self::Stddev, "stddev"),
        (Self::Busy, "busy"),
        (Self::Device, "device"),
    ];

    /// The word for it.
    pub fn word(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    /// Its value, in nanoseconds unless it is `Calls`.
    pub fn of(self, totals: &Totals) -> f64 {
        let durations = &totals.durations;
        match self {
            Self::Total => durations.total() as f64,
            Self::SelfTime => totals.self_ns as f64,
            Self::Calls => durations.count() as f64,
            Self::Mean => durations.mean(),
            Self::Min => durations.min() as f64,
            Self::P50 => durations.percentile(50) as f64,
            Self::P99 => durations.percentile(99) as f64,
            Self::Max => durations.max() as f64,
            Self::Stddev => durations.stddev(),
            Self::Busy => totals.busy_ns as f64,
            Self::Device => totals.device_ns as f64,
        }
    }
}

impl Report {
    /// Sorts the rows, largest first, or by name if there is no metric; in a tree, among siblings.
    ///
    /// `top` keeps that many of each kind in each group, or in a tree that many below each row.
    pub fn arrange(&mut self, metric: Option<Metric>, top: Option<usize>) {
        let top = top.unwrap_or(usize::MAX);
        let sizes: Vec<_> =
            self.rows.iter().map(|row| metric.map_or(0.0, |metric| metric.of(&row.totals))).collect();
        let mut sorted: Vec<_> = (0..self.rows.len()).collect();
        sorted.order_by(|&a, &b| {
            let (first, second) = (&self.rows[a], &self.rows[b]);
            first
                .group
                .cmp(&second.group)
                .then(sizes[b].total_cmp(&sizes[a]))
                .then_with(|| by_name(first, second))
        });

        let (mut roots, mut below) = (Vec::new(), vec![Vec::new(); self.rows.len()]);
        let mut roots_taken = HashMap::new();
        for index in sorted {
            let row = &self.rows[index];
            if let Some(parent) = row.parent {
                below[parent].push(index);
                continue;
            }
            let kind = (!self.is_tree || row.kind == Kind::Counter).then_some(row.kind);
            let count = roots_taken.entry((row.group.as_ref().map(Arc::as_ptr), kind)).or_insert(0);
            if *count < top {
                *count += 1;
                roots.push(index);
            }
        }

        let (mut targets, mut kept) = (vec![None; self.rows.len()], 0);
        let mut pending: Vec<_> = roots.into_iter().rev().map(|index| (index, None, 0)).collect();
        while let Some((index, parent, depth)) = pending.pop() {
            pending.extend(below[index].iter().take(top).rev().map(|&child| (child, Some(kept), depth + 1)));
            (self.rows[index].parent, self.rows[index].depth) = (parent, depth);
            targets[index] = Some(kept);
            kept += 1;
        }
        // In place, since the rows are most of a large report's memory.
        for index in 0..self.rows.len() {
            while let Some(target) = targets[index].filter(|&target| target != index) {
                self.rows.swap(index, target);
                targets.swap(index, target);
            }
        }
        self.scope.rows_left_out += self.rows.len() - kept;
        self.rows.truncate(kept);
        self.shorten_imbalance(top);
    }

    /// Keeps the first `top` rows of the imbalance.
    pub fn shorten_imbalance(&mut self, top: usize) {
        self.scope.rows_left_out += self.imbalance.len().saturating_sub(top);
        self.imbalance.truncate(top);
    }

    /// What to say of a tree that has [`overflowed`](Self::overflowed). It is among the notes.
    pub fn path_limit_note() -> String {
        format!(
            "call paths past the first {} are left out, and count only in the totals above them; --group folds names",
            units::count(MAX_PATHS as u64)
        )
    }

    /// The notes, after those on its scope.
    pub fn all_notes(&self) -> Vec<String> {
        [self.scope.notes(), self.notes.clone()].concat()
    }
}

fn by_name(first: &Row, second: &Row) -> Ordering {
    (&first.name, &first.domain, first.kind, &first.site).cmp(&(
        &second.name,
        &second.domain,
        second.kind,
        &second.site,
    ))
}
