//! The change of each row between the two sides.

use std::collections::BTreeSet;

use rangemark_trace::stats::{Combination, Metric};

use super::namesakes::{PairedRow, PairedRun};
use super::noise::{self, Estimate};

/// The chance that a row's true change lies outside its `doubt`.
const RISK_OF_DOUBT: f64 = 0.02;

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

/// One row on both sides. A side's figure is the mean of its runs, trimmed if they were made in pairs.
pub(super) struct Change {
    pub row: PairedRow,
    pub old: Option<f64>,
    pub new: Option<f64>,
    /// How far the two could differ by chance.
    pub margin: Option<f64>,
    /// For pairs: a narrower margin, of this row alone, which says whether to make more.
    pub doubt: Option<f64>,
    pub status: ChangeStatus,
}

impl Change {
    /// Every row of either side, the largest change first. A change under the `floor` counts as none. If the runs were
    /// made in pairs, `risk` is the chance that any row's true change lies outside its margin.
    pub fn all(
        old: &[PairedRun],
        new: &[PairedRun],
        metric: Metric,
        floor: f64,
        risk: Option<f64>,
    ) -> Vec<Self> {
        let rows: BTreeSet<_> = old.iter().chain(new).flat_map(PairedRun::keys).collect();
        let risk = risk.map(|risk| risk / rows.len() as f64);
        let mut changes = Vec::new();
        for row in rows {
            changes.push(Self::new(
                row.clone(),
                &values(old, row, metric),
                &values(new, row, metric),
                floor,
                risk,
            ));
        }
        changes.sort_by(|a, b| b.difference().abs().total_cmp(&a.difference().abs()));
        changes
    }

    fn new(
        row: PairedRow,
        old_runs: &[Option<f64>],
        new_runs: &[Option<f64>],
        floor: f64,
        risk: Option<f64>,
    ) -> Self {
        let [old, new] = [old_runs, new_runs].map(|runs| Vec::from_iter(runs.iter().flatten().copied()));
        if old.is_empty() {
            return Self {
                row,
                old: None,
                new: Some(noise::mean(&new)),
                margin: None,
                doubt: None,
                status: ChangeStatus::New,
            };
        }
        if new.is_empty() {
            return Self {
                row,
                old: Some(noise::mean(&old)),
                new: None,
                margin: None,
                doubt: None,
                status: ChangeStatus::Vanished,
            };
        }
        let whole_pairs = old_runs.iter().zip(new_runs).filter_map(|(old, new)| old.zip(*new));
        let (paired_old, paired_new): (Vec<_>, Vec<_>) = whole_pairs.unzip();
        let paired = |risk: f64| noise::paired(&paired_old, &paired_new, risk);
        let (Estimate { old, new, margin }, doubt) = match risk {
            Some(risk) if !paired_old.is_empty() => (paired(risk), paired(RISK_OF_DOUBT).margin),
            _ => (noise::unpaired(&old, &new), None),
        };
        let size = (new - old).abs();
        let status = if old == new || size < floor {
            ChangeStatus::Same
        } else if margin.map_or(risk.is_some(), |margin| size <= margin) {
            ChangeStatus::Noise
        } else if new > old {
            ChangeStatus::Increased
        } else {
            ChangeStatus::Decreased
        };
        Self { row, old: Some(old), new: Some(new), margin, doubt, status }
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

    /// Whether more pairs could hardly change the verdict: it is clearly over the limit, or it is under the limit and
    /// clearly under twice that.
    pub fn is_decided(&self, limit_percent: f64, floor: f64) -> bool {
        let (Some(old), Some(_)) = (self.old, self.new) else { return true };
        let Some(doubt) = self.doubt else { return false };
        let line = (old * limit_percent / 100.0).max(floor);
        if self.is_over(Some(limit_percent)) {
            return self.difference() - doubt >= line;
        }
        self.difference() <= line && self.difference() + doubt <= 2.0 * line
    }

    pub fn is_over(&self, limit_percent: Option<f64>) -> bool {
        match (self.percent(), limit_percent) {
            (Some(percent), Some(limit)) => self.status == ChangeStatus::Increased && percent > limit,
            _ => false,
        }
    }
}

/// A row's figure in each run of a side. If some have the row, a run that lacks it spent no time in it, but says nothing of
/// how long a call takes.
fn values(side: &[PairedRun], row: &PairedRow, metric: Metric) -> Vec<Option<f64>> {
    let mut values: Vec<_> = side.iter().map(|run| Some(run.get(row)?.value)).collect();
    if values.iter().any(Option::is_some) && metric.combination() == Combination::Sum {
        values = values.iter().map(|value| value.or(Some(0.0))).collect();
    }
    values
}
