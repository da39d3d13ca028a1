//! Names that one run folded and another did not, because it had fewer of them or was saved without folding.

use std::collections::BTreeSet;

use rangemark_trace::fold;
use rangemark_trace::stats::{Combination, Metric};

use super::run::MeasuredRun;

/// The patterns that any of the runs has folded.
pub(super) fn patterns(runs: &[MeasuredRun]) -> BTreeSet<String> {
    runs.iter().flat_map(|run| run.folded.clone()).collect()
}

/// Folds the `patterns` in every run, except for the names that the user's `globs` single out. Returns those that
/// stay apart in some run, because the metric's figures cannot be combined.
pub(super) fn fold_in_all(
    runs: &mut [MeasuredRun],
    patterns: &BTreeSet<String>,
    globs: &[String],
    metric: Metric,
) -> BTreeSet<String> {
    let mut uncomparable = BTreeSet::new();
    let mut pattern = String::new();
    for run in runs {
        if run.folded.len() >= patterns.len() {
            continue;
        }
        for (mut row, measurement) in std::mem::take(&mut run.rows) {
            if fold::to_pattern(&row.name.text, globs, &mut pattern) && patterns.contains(&pattern) {
                if metric.combination() == Combination::Impossible {
                    uncomparable.insert(pattern.clone());
                } else {
                    row.name.text = pattern.as_str().into();
                }
            }
            measurement.add_to(&mut run.rows, row, metric);
        }
    }
    uncomparable
}
