//! Deciding which rows of two runs are the same, when a name has several.
//!
//! Code moves between runs, so a site is no identity. A name with one row in each run is matched by name alone.
//! Namesakes are matched by module, and within a module by their order. If some run has all of them in one row
//! with no site, as older reports do, the other runs' rows are added up to match it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};

use rangemark_trace::stats::{Combination, Metric};

use super::run::{MeasuredRun, Measurement, RowIdentity, RowName};

/// What makes a row the same in all the runs.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct PairedRow {
    pub name: RowName,
    /// Only for a name that has several rows.
    pub namesake: Option<Namesake>,
}

/// What tells a row from the others of its name.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Namesake {
    pub module: String,
    /// Its position among those of its module, from 1.
    ordinal: u32,
}

impl Display for Namesake {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.ordinal {
            1 => out.write_str(&self.module),
            ordinal => write!(out, "{} #{ordinal}", self.module),
        }
    }
}

/// The rows of one run, under keys that mean the same code in every run.
pub(super) type PairedRun = BTreeMap<PairedRow, Measurement>;

pub(super) fn pair(runs: Vec<MeasuredRun>, metric: Metric) -> Vec<PairedRun> {
    let kept_apart = names_kept_apart(&runs, metric);
    runs.into_iter().map(|run| paired(run, &kept_apart, metric)).collect()
}

/// The names whose rows are matched one by one, and not added up.
fn names_kept_apart(runs: &[MeasuredRun], metric: Metric) -> BTreeSet<RowName> {
    let mut with_several_rows = BTreeSet::new();
    let mut with_no_site = BTreeSet::new();
    for run in runs {
        let rows: Vec<_> = run.rows.keys().collect();
        for namesakes in rows.chunk_by(|a, b| a.name == b.name) {
            if namesakes.len() > 1 {
                with_several_rows.insert(namesakes[0].name.clone());
            } else if namesakes[0].site.is_none() {
                with_no_site.insert(&namesakes[0].name);
            }
        }
    }
    if metric.combination() != Combination::Impossible {
        with_several_rows.retain(|name| !with_no_site.contains(name));
    }
    with_several_rows
}

fn paired(run: MeasuredRun, kept_apart: &BTreeSet<RowName>, metric: Metric) -> PairedRun {
    let mut rows = PairedRun::new();
    // The rows come in the order of their names, modules, files and lines.
    for (RowIdentity { name, site }, measurement) in run.rows {
        let namesake = match site {
            Some(site) if kept_apart.contains(&name) => Some(Namesake {
                module: site.module.clone(),
                ordinal: next_ordinal(&rows, &name, &site.module),
            }),
            _ => None,
        };
        measurement.add_to(&mut rows, PairedRow { name, namesake }, metric);
    }
    rows
}

fn next_ordinal(earlier: &PairedRun, name: &RowName, module: &str) -> u32 {
    match earlier.keys().next_back() {
        Some(PairedRow { name: last_name, namesake: Some(last) })
            if last_name == name && last.module == module =>
        {
            last.ordinal + 1
        }
        _ => 1,
    }
}
