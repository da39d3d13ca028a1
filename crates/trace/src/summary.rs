//! The tables that end a run: the largest rows of the flat report.

use std::path::Path;
use std::sync::atomic::AtomicU64;

use crate::stats::{Grouping, Metric, RowLabels, Statistics, layout, rows_left_out_note};
use crate::text::Style;
use crate::{Error, Naming, Selection, Trace};

const MAX_ROWS_OF_A_KIND: usize = 25;
const MAX_IMBALANCE_ROWS: usize = 5;

/// The summary of a trace folder, laid out for stderr.
#[inline]
pub fn summary(folder: &Path) -> Result<String, Error> {
    let trace = Trace::open_with(&[folder], &Naming::Folded(Vec::new()))?;
    summary_in_style(&trace, &AtomicU64::new(0), Style::stderr())
}

pub(crate) fn summary_in_style(trace: &Trace, progress: &AtomicU64, style: Style) -> Result<String, Error> {
    summary_below(trace, Vec::new(), progress, style)
}

/// The summary of an open trace, below the lines of `header`. It adds to `progress` as
/// [`Trace::read_with_progress`] does.
pub fn summary_below(
    trace: &Trace,
    mut header: Vec<String>,
    progress: &AtomicU64,
    style: Style,
) -> Result<String, Error> {
    let labels = RowLabels::new(&trace.names, &[]);
    let grouping = Grouping::by_rank(trace, false);
    let mut statistics = Statistics::flat(trace, &Selection::default(), &labels, grouping, progress)?;
    statistics.arrange(Some(Metric::Total), Some(MAX_ROWS_OF_A_KIND));
    statistics.shorten_imbalance(MAX_IMBALANCE_ROWS);
    if statistics.rows_left_out > 0 {
        statistics.notes.insert(0, rows_left_out_note(statistics.rows_left_out));
    }
    if let Some(line) = layout::process_line(trace) {
        header.push(line);
    }
    let mut bytes = Vec::new();
    // Writing to memory cannot fail, and all that is written is UTF-8.
    let _ = layout::write(&header, &statistics, &statistics.notes, style, &mut bytes);
    Ok(String::from_utf8(bytes).unwrap_or_default())
}
