//! Deciding which rows of two runs are the same, when a name has several.
//!
//! Code moves between runs, so a site is no identity. A name with one row in each run is matched by name alone.
//! Namesakes are matched by module, and within a module by their order. If some run has all of them in one row
//! with no site, as older reports do, the other runs' rows are added up to match it.

use std::collections::{BTreeMap, BTreeSet};

use rangemark_trace::Site;
use rangemark_trace::stats::Metric;

use super::side::{Figures, Key, Sample};

/// Rewrites the keys of all runs, so that equal keys mean the same code.
pub fn pair(samples: &mut [&mut Sample], metric: Metric) {
    let (mut split, mut merged) = (BTreeSet::new(), BTreeSet::new());
    for sample in samples.iter() {
        let keys: Vec<_> = sample.rows.keys().collect();
        for namesakes in keys.chunk_by(|a, b| (&a.name, &a.domain, &a.kind) == (&b.name, &b.domain, &b.kind))
        {
            if namesakes.len() > 1 {
                split.insert(bare(namesakes[0]));
            } else if namesakes[0].site.is_none() {
                merged.insert(bare(namesakes[0]));
            }
        }
    }
    if can_combine(metric) {
        split.retain(|key| !merged.contains(key));
    }
    for sample in samples {
        let mut rows = BTreeMap::new();
        for (whole, figures) in std::mem::take(&mut sample.rows) {
            let mut key = bare(&whole);
            if let Some(site) = whole.site.filter(|_| split.contains(&key)) {
                // The line becomes a count: rows come in the order of their modules, files and lines.
                let line = match rows.last_key_value() {
                    Some((last @ Key { site: Some(before), .. }, _))
                        if before.module == site.module && bare(last) == key =>
                    {
                        before.line + 1
                    }
                    _ => 0,
                };
                key.site = Some(Site { module: site.module.clone(), line, ..Site::default() }.into());
            }
            rows.entry(key).and_modify(|sum| *sum = combined(*sum, figures, metric)).or_insert(figures);
        }
        sample.rows = rows;
    }
}

fn bare(key: &Key) -> Key {
    Key { site: None, ..key.clone() }
}

/// Whether the figure of several rows follows from each one's.
pub fn can_combine(metric: Metric) -> bool {
    !matches!(metric, Metric::P50 | Metric::P99 | Metric::Stddev)
}

pub fn combined(a: Figures, b: Figures, metric: Metric) -> Figures {
    let calls = a.calls.saturating_add(b.calls);
    let value = match metric {
        Metric::Min => a.value.min(b.value),
        Metric::Max => a.value.max(b.value),
        Metric::Mean => (a.value * a.calls as f64 + b.value * b.calls as f64) / calls as f64,
        _ => a.value + b.value,
    };
    Figures { value, calls }
}

/// What tells a row from its namesakes, after [`pair`].
pub fn place(key: &Key) -> Option<String> {
    let site = key.site.as_ref()?;
    Some(if site.line == 0 { site.module.clone() } else { format!("{} #{}", site.module, site.line + 1) })
}
