//! One side of a comparison: one or more runs, each a trace or a saved report.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rangemark_recorder::{filter, format};
use rangemark_trace::Site;
use rangemark_trace::runs::Ending;
use rangemark_trace::stats::{Metric, Options};
use rangemark_trace::text::units;

use super::baseline;
use crate::input::{Folding, Selection};

/// What makes a row the same in two runs.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub name: Arc<str>,
    pub domain: Arc<str>,
    pub kind: Arc<str>,
    /// Where it stands. After [`pair`](super::namesakes::pair), only what tells it from its namesakes.
    pub site: Option<Arc<Site>>,
}

/// One row of one run.
#[derive(Clone, Copy)]
pub struct Figures {
    /// The metric that is compared.
    pub value: f64,
    pub calls: u64,
}

/// One run.
#[derive(Default)]
pub struct Sample {
    pub rows: BTreeMap<Key, Figures>,
    pub lost: u64,
    pub partial: bool,
    pub killed: bool,
    /// It is a saved report of a window, or with names or rows left out.
    pub is_excerpt: bool,
    /// The patterns that very many of its names were folded into.
    pub folded: Vec<String>,
}

/// How runs are read.
pub struct Reading<'a> {
    pub metric: Metric,
    pub selection: &'a Selection,
    pub folding: &'a Folding,
}

impl Reading<'_> {
    /// Reads each run. Adds to `flaws` whatever makes one unfit to judge by, and to `notes` what else is worth knowing.
    pub fn side(
        &self,
        paths: &[PathBuf],
        flaws: &mut Vec<String>,
        notes: &mut Vec<String>,
    ) -> Result<Vec<Sample>> {
        let read = |path: &PathBuf| {
            let mut sample = if is_saved_report(path) { self.saved(path)? } else { self.trace(path)? };
            let is_compared =
                |key: &Key| self.metric == Metric::Calls || !["mark", "counter"].contains(&&*key.kind);
            sample.rows.retain(|key, figures| figures.calls > 0 && is_compared(key));
            ensure!(
                !sample.rows.is_empty(),
                "{} is empty: it has no finished event to compare",
                path.display()
            );
            let found = [
                (sample.lost > 0).then(|| format!("lost {}", units::counted(sample.lost, "event"))),
                sample.partial.then(|| "holds only part of its run".into()),
                sample.killed.then(|| "is of a run that a signal cut short".into()),
            ];
            flaws.extend(found.into_iter().flatten().map(|flaw| format!("{} {flaw}", path.display())));
            if sample.is_excerpt {
                notes.push(format!(
                    "{} was saved with events or rows left out; its notes say which",
                    path.display()
                ));
            }
            Ok(sample)
        };
        paths.iter().map(read).collect()
    }

    fn saved(&self, path: &Path) -> Result<Sample> {
        let mut sample =
            baseline::read(path, self.metric).with_context(|| format!("cannot use {}", path.display()))?;
        let globs = self.selection.filter.as_deref().unwrap_or_default().as_bytes();
        sample.rows.retain(|key, _| {
            let module = key.site.as_deref().and_then(Site::module).unwrap_or(&key.name);
            filter::admits(globs, &[key.name.as_bytes(), key.domain.as_bytes(), module.as_bytes()])
        });
        Ok(sample)
    }

    fn trace(&self, path: &Path) -> Result<Sample> {
        let options = Options { groups: self.folding.group.clone(), ..Options::default() };
        let report = self.selection.open(&[path.into()], Some(self.folding))?.report(&options)?;
        let rows = report.rows.into_iter().map(|row| {
            let key =
                Key { name: row.name, domain: row.domain, kind: row.kind.as_str().into(), site: row.site };
            (key, Figures { value: self.metric.of(&row.totals), calls: row.totals.calls() })
        });
        let killed = report.runs.iter().any(|run| matches!(run.ending, Ending::Signal(_)));
        Ok(Sample {
            rows: rows.collect(),
            lost: report.lost,
            partial: report.partial,
            killed,
            is_excerpt: false,
            folded: report.folded,
        })
    }
}

/// Whatever is there and is no trace, a pipe included.
fn is_saved_report(path: &Path) -> bool {
    path.exists() && !path.is_dir() && !format::is_trace_file(path)
}
