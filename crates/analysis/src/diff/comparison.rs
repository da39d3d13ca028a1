//! The whole comparison, and its verdict.

use rangemark_trace::fold;
use rangemark_trace::stats::Metric;
use rangemark_trace::text::{shorten, units};

use super::change::{Change, ChangeStatus};
use super::run::MeasuredRun;
use super::{folded, namesakes};
use crate::scope::Scope;

/// The chance that a comparison of pairs gets any row wrong at its last pair. All earlier pairs together have as much.
const RISK: f64 = 0.01;
/// Fewer pairs are never enough to stop early.
const MIN_PAIRS: usize = 5;
/// With no limit, a change of this many percent is worth running on for.
const NOTABLE_PERCENT: f64 = 5.0;

/// How runs are compared and judged.
#[derive(Clone)]
pub struct DiffOptions {
    /// The one that the runs were measured by.
    pub metric: Metric,
    /// A smaller change counts as none. It is in the metric's unit.
    pub floor: f64,
    /// A row that rose by more fails the comparison, and so does any flaw.
    pub limit_percent: Option<f64>,
    /// If the runs of the two sides were made in pairs, the most that will be made.
    pub max_pairs: Option<usize>,
    /// How many changes are shown. All are judged.
    pub top: Option<usize>,
    /// The globs by which the user singles out names, which are then not folded with others.
    pub singled_out: Vec<String>,
    /// What was selected of each trace.
    pub scope: Scope,
}

/// The change of every row between two sides.
pub struct Comparison {
    pub(super) options: DiffOptions,
    /// The largest first.
    changes: Vec<Change>,
    /// What is worth knowing, and is no flaw.
    remarks: Vec<String>,
    flaws: Vec<String>,
    /// How many runs the old side has.
    pub(super) runs: usize,
}

impl Comparison {
    /// Each side needs at least one run.
    pub fn new(old: Vec<MeasuredRun>, new: Vec<MeasuredRun>, options: DiffOptions) -> Self {
        let metric = options.metric;
        let old_count = old.len();
        let mut runs = old;
        runs.extend(new);

        let mut remarks = options.scope.notes();
        let mut flaws = Vec::new();
        for run in &runs {
            flaws.extend(run.flaws());
            if run.is_excerpt {
                let path = run.path.display();
                remarks.push(format!("{path} was saved with events or rows left out; its notes say which"));
            }
        }

        let patterns = folded::patterns(&runs);
        remarks.extend(patterns.iter().map(|pattern| fold::note(pattern)));
        for pattern in folded::fold_in_all(&mut runs, &patterns, &options.singled_out, metric) {
            flaws.push(format!(
                "only some runs fold `{pattern}`, so its {} cannot be compared; use --group or --no-fold",
                metric.word()
            ));
        }

        let runs = namesakes::pair(runs, metric);
        let (old, new) = runs.split_at(old_count);
        let risk = options.max_pairs.map(|most| if old_count < most { RISK / most as f64 } else { RISK });
        let changes = Change::all(old, new, metric, options.floor, risk);
        // Where a metric is missing the run is refused, so there 0 is a figure like any other.
        let is_compared = |change: &Change| {
            change.has_figures() || (metric.prerequisite().is_some() && change.percent().is_some())
        };
        if !changes.iter().any(is_compared) {
            flaws.push(format!("no name has a figure for `{}` on both sides", metric.word()));
        }
        Self { options, changes, remarks, flaws, runs: old_count }
    }

    /// Whether more pairs would be of no use.
    pub fn is_settled(&self) -> bool {
        let DiffOptions { limit_percent, floor, .. } = self.options;
        let is_clearly_over = |change: &Change| {
            limit_percent.is_some_and(|limit| change.is_over(Some(limit)) && change.is_decided(limit, floor))
        };
        let is_sure = self.undecided() == 0 || self.changes.iter().any(is_clearly_over);
        (limit_percent.is_some() && !self.flaws.is_empty()) || (self.runs >= MIN_PAIRS && is_sure)
    }

    /// How many rows may yet turn out to be on either side of the limit or, with none, to have changed notably.
    fn undecided(&self) -> usize {
        let DiffOptions { limit_percent, floor, .. } = self.options;
        let is_decided = |change: &&Change| match limit_percent {
            Some(limit) => change.is_decided(limit, floor),
            None if matches!(change.status, ChangeStatus::Increased | ChangeStatus::Decreased) => true,
            None => {
                let notable = (change.old.unwrap_or(0.0) * NOTABLE_PERCENT / 100.0).max(floor);
                change.percent().is_none() || change.doubt.is_some_and(|doubt| doubt <= notable)
            }
        };
        self.changes.len() - self.changes.iter().filter(is_decided).count()
    }

    /// Why the comparison fails its limit, if it has one and does.
    pub fn failure(&self) -> Option<String> {
        let limit = self.options.limit_percent?;
        let over: Vec<_> = self.changes.iter().filter(|change| change.is_over(Some(limit))).collect();
        let Some((largest, others)) = over.split_first() else {
            return if self.flaws.is_empty() { None } else { Some(self.flaws.join("; ")) };
        };
        let mut names = format!("`{}`", shorten(&largest.row.name.text, 80));
        if !others.is_empty() {
            names += &format!(" and {}", units::counted(others.len() as u64, "other"));
        }
        Some(format!("{} of {names} rose by more than {limit}%", self.options.metric.word()))
    }

    pub(super) fn shown(&self) -> &[Change] {
        &self.changes[..self.changes.len().min(self.options.top.unwrap_or(usize::MAX))]
    }

    pub(super) fn notes(&self) -> Vec<String> {
        let mut notes = self.remarks.clone();
        if self.options.max_pairs.is_some() {
            let mut note = format!("from {} of runs", units::counted(self.runs as u64, "pair"));
            if !self.is_settled() && self.undecided() > 0 {
                let names = units::inflected(self.undecided() as u64, "name{ is|s are}");
                note += &format!(", after which {names} still too noisy to be sure of; --pairs allows more");
            }
            notes.push(note);
        }
        let hidden = self.changes.len() - self.shown().len();
        if hidden > 0 {
            notes.push(format!("{} not shown", units::counted(hidden as u64, "smaller change")));
        }
        notes.extend_from_slice(&self.flaws);
        notes
    }
}
