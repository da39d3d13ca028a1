//! The change of each name between two sides.

use std::collections::BTreeSet;

use rangemark_trace::stats::Metric;

use super::noise;
use super::side::{Key, Sample};

/// What a change amounts to.
#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Increased,
    Decreased,
    /// No change, or less than the floor.
    Same,
    /// Within the spread between runs.
    Noise,
    New,
    Vanished,
}

/// One name on both sides. A side's figure is the mean of its runs.
pub struct Change<'a> {
    pub key: &'a Key,
    pub old: Option<f64>,
    pub new: Option<f64>,
    pub margin: Option<f64>,
    pub status: Status,
}

impl Change<'_> {
    pub fn difference(&self) -> f64 {
        self.new.unwrap_or(0.0) - self.old.unwrap_or(0.0)
    }

    /// Infinite for a rise from zero.
    pub fn percent(&self) -> Option<f64> {
        let (old, new) = (self.old?, self.new?);
        Some(if old == new { 0.0 } else { (new - old) * 100.0 / old })
    }

    pub fn is_over(&self, limit: Option<f64>) -> bool {
        self.status == Status::Increased && limit.is_some_and(|limit| self.percent() > Some(limit))
    }
}

/// Every name of either side, the largest change first.
pub fn compare<'a>(old: &'a [Sample], new: &'a [Sample], metric: Metric, floor: f64) -> Vec<Change<'a>> {
    let keys: BTreeSet<_> = old.iter().chain(new).flat_map(|sample| sample.rows.keys()).collect();
    let change = |key| {
        let (old, new) = (values(old, key, metric), values(new, key, metric));
        let margin = old.as_ref().zip(new.as_ref()).and_then(|(old, new)| noise::margin(old, new));
        let (old, new) = (old.as_deref().map(noise::mean), new.as_deref().map(noise::mean));
        let status = match (old, new) {
            (None, _) => Status::New,
            (_, None) => Status::Vanished,
            (Some(old), Some(new)) if old == new || (new - old).abs() < floor => Status::Same,
            (Some(old), Some(new)) if margin >= Some((new - old).abs()) => Status::Noise,
            _ if new > old => Status::Increased,
            _ => Status::Decreased,
        };
        Change { key, old, new, margin, status }
    };
    let mut changes: Vec<_> = keys.into_iter().map(change).collect();
    changes.sort_by(|a, b| b.difference().abs().total_cmp(&a.difference().abs()));
    changes
}

/// A run that lacks the name spent no time in it, but says nothing of how long a call takes.
fn values(side: &[Sample], key: &Key, metric: Metric) -> Option<Vec<f64>> {
    let mut values: Vec<_> = side.iter().filter_map(|sample| Some(sample.rows.get(key)?.value)).collect();
    if values.is_empty() {
        return None;
    }
    if matches!(metric, Metric::Total | Metric::SelfTime | Metric::Calls | Metric::Busy | Metric::Device) {
        values.resize(side.len(), 0.0);
    }
    Some(values)
}
