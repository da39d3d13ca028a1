//! The change of each row between the two sides.

use std::collections::BTreeSet;

use rangemark_trace::stats::{Combination, Metric};

use super::namesakes::{PairedRow, PairedRun};
use super::noise;

/// What a change amounts to.
#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum ChangeStatus {
    Increased,
    Decreased,
    /// No change, or less than the floor.
    Same,
    /// Within the spread between runs.
    Noise,
    New,
    Vanished,
}

/// One row on both sides. A side's figure is the mean of its runs.
pub(super) struct Change {
    pub row: PairedRow,
    pub old: Option<f64>,
    pub new: Option<f64>,
    /// See [`noise::margin`].
    pub margin: Option<f64>,
    pub status: ChangeStatus,
}

impl Change {
    /// Every row of either side, the largest change first. A change under the `floor` counts as none.
    pub fn all(old: &[PairedRun], new: &[PairedRun], metric: Metric, floor: f64) -> Vec<Self> {
        let rows: BTreeSet<_> = old.iter().chain(new).flat_map(PairedRun::keys).collect();
        let mut changes = Vec::new();
        for row in rows {
            changes.push(Self::new(row.clone(), &values(old, row, metric), &values(new, row, metric), floor));
        }
        changes.sort_by(|a, b| b.difference().abs().total_cmp(&a.difference().abs()));
        changes
    }

    fn new(row: PairedRow, old_runs: &[f64], new_runs: &[f64], floor: f64) -> Self {
        let old = noise::mean(old_runs);
        let new = noise::mean(new_runs);
        if old_runs.is_empty() {
            return Self { row, old: None, new: Some(new), margin: None, status: ChangeStatus::New };
        }
        if new_runs.is_empty() {
            return Self { row, old: Some(old), new: None, margin: None, status: ChangeStatus::Vanished };
        }
        let margin = noise::margin(old_runs, new_runs);
        let size = (new - old).abs();
        let status = if old == new || size < floor {
            ChangeStatus::Same
        } else if margin.is_some_and(|margin| size <= margin) {
            ChangeStatus::Noise
        } else if new > old {
            ChangeStatus::Increased
        } else {
            ChangeStatus::Decreased
        };
        Self { row, old: Some(old), new: Some(new), margin, status }
    }

    pub fn difference(&self) -> f64 {
        self.new.unwrap_or(0.0) - self.old.unwrap_or(0.0)
    }

    /// It is infinite for a rise from zero.
    pub fn percent(&self) -> Option<f64> {
        let old = self.old?;
        let new = self.new?;
        Some(if old == new { 0.0 } else { (new - old) * 100.0 / old })
    }

    /// Whether both sides have the row, and its figure is not 0 on both.
    pub fn has_figures(&self) -> bool {
        matches!((self.old, self.new), (Some(old), Some(new)) if old != 0.0 || new != 0.0)
    }

    pub fn is_over(&self, limit_percent: Option<f64>) -> bool {
        match (self.percent(), limit_percent) {
            (Some(percent), Some(limit)) => self.status == ChangeStatus::Increased && percent > limit,
            _ => false,
        }
    }
}

/// A row's figure in each run of a side, or nothing if no run has the row. A run that lacks it spent no time in it,
/// but says nothing of how long a call takes.
fn values(side: &[PairedRun], row: &PairedRow, metric: Metric) -> Vec<f64> {
    let mut values: Vec<_> = side.iter().filter_map(|run| Some(run.get(row)?.value)).collect();
    if !values.is_empty() && metric.combination() == Combination::Sum {
        values.resize(side.len(), 0.0);
    }
    values
}
