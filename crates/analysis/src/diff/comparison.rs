//! The whole comparison, and its verdict.

use rangemark_trace::fold;
use rangemark_trace::stats::Metric;
use rangemark_trace::text::{shorten, units};

use super::change::Change;
use super::run::MeasuredRun;
use super::{folded, namesakes};
use crate::scope::Scope;

/// How runs are compared and judged.
pub struct DiffOptions {
    /// The one that the runs were measured by.
    pub metric: Metric,
    /// A smaller change counts as none. It is in the metric's unit.
    pub floor: f64,
    /// A row that rose by more fails the comparison, and so does any flaw.
    pub limit_percent: Option<f64>,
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
        let changes = Change::all(old, new, metric, options.floor);
        // Where a metric is missing the run is refused, so there 0 is a figure like any other.
        let is_compared = |change: &Change| {
            change.has_figures() || (metric.prerequisite().is_some() && change.percent().is_some())
        };
        if !changes.iter().any(is_compared) {
            flaws.push(format!("no name has a figure for `{}` on both sides", metric.word()));
        }
        Self { options, changes, remarks, flaws }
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
        let hidden = self.changes.len() - self.shown().len();
        if hidden > 0 {
            notes.push(format!("{} not shown", units::counted(hidden as u64, "smaller change")));
        }
        notes.extend_from_slice(&self.flaws);
        notes
    }
}
