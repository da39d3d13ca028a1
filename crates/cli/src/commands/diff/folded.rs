//! Names that one run folded and another did not, because it had fewer of them or was saved without folding.

use std::collections::{BTreeMap, BTreeSet};

use rangemark_trace::fold;

use super::namesakes::{can_combine, combined};
use super::side::{Key, Reading, Sample};

/// Folds in every run what any of them has folded, so that the rows can be compared.
pub fn align(
    samples: &mut [&mut Sample],
    reading: &Reading<'_>,
    flaws: &mut Vec<String>,
    notes: &mut Vec<String>,
) {
    let patterns: BTreeSet<_> = samples.iter().flat_map(|sample| sample.folded.clone()).collect();
    notes.extend(patterns.iter().map(|pattern| fold::note(pattern)));
    let (globs, metric, mut pattern) =
        (reading.selection.globs(reading.folding), reading.metric, String::new());
    let mut uncomparable = BTreeSet::new();
    for sample in samples.iter_mut().filter(|sample| sample.folded.len() < patterns.len()) {
        let mut rows = BTreeMap::new();
        for (mut key, figures) in std::mem::take(&mut sample.rows) {
            if fold::to_pattern(&key.name, &globs, &mut pattern) && patterns.contains(&pattern) {
                if can_combine(metric) {
                    key = Key { name: pattern.as_str().into(), ..key };
                } else {
                    uncomparable.insert(pattern.clone());
                }
            }
            rows.entry(key).and_modify(|sum| *sum = combined(*sum, figures, metric)).or_insert(figures);
        }
        sample.rows = rows;
    }
    for pattern in uncomparable {
        flaws.push(format!(
            "only some runs fold `{pattern}`, so its {} cannot be compared; use --group or --no-fold",
            metric.word()
        ));
    }
}
