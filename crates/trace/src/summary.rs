//! The table that ends a run.

use std::path::Path;
use std::sync::atomic::AtomicU64;

use crate::stats::{Metric, Report};
use crate::text::{self, Style};
use crate::{Error, Naming, Trace};

/// The rows shown of each kind.
const TOP: usize = 25;

/// The largest rows of a trace's report, laid out for stderr.
pub fn summary(folder: &Path) -> Result<String, Error> {
    summary_of(&Trace::open_with(&[folder], &Naming::Folded(Vec::new()))?, &AtomicU64::new(0))
}

/// The same for an open trace, adding to `progress` as [`Trace::read_with_progress`] does.
pub fn summary_of(trace: &Trace, progress: &AtomicU64) -> Result<String, Error> {
    summary_in_style(trace, progress, Style::stderr())
}

pub(crate) fn summary_in_style(trace: &Trace, progress: &AtomicU64, style: Style) -> Result<String, Error> {
    let mut report = Report::flat(trace, progress)?;
    report.arrange(Some(Metric::Total), Some(TOP));
    report.shorten_imbalance(TOP / 5);
    Ok(text::render(&report, style))
}
