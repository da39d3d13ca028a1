//! One run of a comparison, reduced to the metric that is compared.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};
use rangemark_trace::chunks::ExportInput;
use rangemark_trace::runs::RunEnding;
use rangemark_trace::stats::{Combination, Metric};
use rangemark_trace::text::units;
use rangemark_trace::{Kind, Site};

use crate::report::{Report, ReportOptions};

/// What a row is called. The kind is text, since a saved report may have one that this version lacks.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct RowName {
    pub text: Arc<str>,
    pub domain: Arc<str>,
    pub kind: Arc<str>,
}

/// What identifies a row within one run.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct RowIdentity {
    pub name: RowName,
    pub site: Option<Arc<Site>>,
}

/// One row of one run.
#[derive(Clone, Copy)]
pub(super) struct Measurement {
    /// The metric that is compared. It is NaN at first in a row for which that was not measured.
    pub value: f64,
    pub calls: u64,
}

impl Measurement {
    /// Puts it into `rows`, combined with any that has the same key.
    pub fn add_to<K: Ord>(self, rows: &mut BTreeMap<K, Self>, key: K, metric: Metric) {
        rows.entry(key).and_modify(|earlier| *earlier = earlier.combined(self, metric)).or_insert(self);
    }

    fn combined(self, other: Self, metric: Metric) -> Self {
        let calls = self.calls.saturating_add(other.calls);
        let value = match metric.combination() {
            Combination::Least => self.value.min(other.value),
            Combination::Greatest => self.value.max(other.value),
            Combination::Weighted => {
                (self.value * self.calls as f64 + other.value * other.calls as f64) / calls as f64
            }
            Combination::Sum | Combination::Impossible => self.value + other.value,
        };
        Self { value, calls }
    }
}

/// One run's figure for each row, and whether the run is whole.
#[derive(Clone, Default)]
pub struct MeasuredRun {
    pub(super) path: PathBuf,
    pub(super) rows: BTreeMap<RowIdentity, Measurement>,
    pub(super) lost: u64,
    pub(super) is_partial: bool,
    pub(super) was_killed: bool,
    /// It is a saved report of a window, or with names or rows left out.
    pub(super) is_excerpt: bool,
    /// The patterns that very many of its names were folded into.
    pub(super) folded: Vec<String>,
}

impl MeasuredRun {
    /// Reads a trace, which messages call `path`. The names that match one of `globs` share a row.
    pub fn of_trace(path: &Path, input: ExportInput<'_>, globs: &[String], metric: Metric) -> Result<Self> {
        let options = ReportOptions { globs: globs.into(), ..ReportOptions::default() };
        let statistics = Report::read(input, &options)?.statistics;
        let mut rows = BTreeMap::new();
        for row in statistics.rows {
            let is_measured = metric.prerequisite().is_none() || metric.is_present(metric.in_data(), &row);
            let value = if is_measured { metric.of(&row.totals) } else { f64::NAN };
            let name = RowName { text: row.name, domain: row.domain, kind: row.kind.as_str().into() };
            let measurement = Measurement { value, calls: row.totals.calls() };
            rows.insert(RowIdentity { name, site: row.site }, measurement);
        }
        let run = Self {
            path: path.into(),
            rows,
            lost: statistics.lost,
            is_partial: statistics.partial,
            was_killed: input.trace.runs.iter().any(|run| matches!(run.ending, RunEnding::Signal(_))),
            is_excerpt: false,
            folded: statistics.folded,
        };
        run.with_comparable_rows(metric)
    }

    /// Drops the rows that have no figure for the metric, and fails if that leaves none.
    pub(super) fn with_comparable_rows(mut self, metric: Metric) -> Result<Self> {
        let instants = [Kind::Mark.as_str(), Kind::Counter.as_str()];
        self.rows.retain(|row, measurement| {
            measurement.calls > 0 && (metric == Metric::Calls || !instants.contains(&&*row.name.kind))
        });
        ensure!(
            !self.rows.is_empty(),
            "{} is empty: it has no finished event to compare",
            self.path.display()
        );
        if let Some(needed) = metric.prerequisite() {
            self.rows.retain(|_, measurement| !measurement.value.is_nan());
            ensure!(!self.rows.is_empty(), "{} has no `{}`: {needed}", self.path.display(), metric.word());
        }
        Ok(self)
    }

    /// A sentence for each reason that the run is unfit to judge by.
    pub(super) fn flaws(&self) -> Vec<String> {
        let path = self.path.display();
        let mut flaws = Vec::new();
        if self.lost > 0 {
            flaws.push(format!("{path} lost {}", units::counted(self.lost, "event")));
        }
        if self.is_partial {
            flaws.push(format!("{path} holds only part of its run"));
        }
        if self.was_killed {
            flaws.push(format!("{path} is of a run that a signal cut short"));
        }
        flaws
    }
}
