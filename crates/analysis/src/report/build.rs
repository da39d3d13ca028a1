//! From a trace to a report.

use anyhow::Result;
use rangemark_trace::Trace;
use rangemark_trace::chunks::ExportInput;
use rangemark_trace::runs::RecordedRun;
use rangemark_trace::stats::{Metric, RowLabels, Statistics, layout, rows_left_out_note};

use super::groups::{self, SplitBy};
use super::header::run_lines;
use super::{by_argument, tree};
use crate::gpu::GpuAccount;
use crate::json::JsonFields;
use crate::profile::{FunctionReport, Profile};
use crate::scope::Scope;

/// How events are divided among rows.
#[derive(Clone, Debug, Default)]
pub struct ReportOptions {
    /// A row for each call path, not each name.
    pub tree: bool,
    /// Separate rows for each rank, process or thread.
    pub by: Option<SplitBy>,
    /// Separate rows for each value of this argument. It goes with neither of the above.
    pub by_argument: Option<String>,
    /// The names that match one of these share a row, named after it.
    pub globs: Vec<String>,
}

/// Everything that a report shows, in whatever format.
pub struct Report {
    /// The rows, and what the reading found.
    pub statistics: Statistics,
    /// Whether a tree has more call paths than it may hold.
    pub has_overflowed: bool,
    /// The JSON has this too, if it is set.
    pub gpu: Option<GpuAccount>,
    /// Which names share a row.
    pub labels: RowLabels,
    pub(super) scope: Scope,
    /// By group: the fields that identify it.
    pub(super) group_fields: Vec<JsonFields>,
    pub(super) runs: Vec<RecordedRun>,
    pub(super) hosts: Vec<String>,
    process_line: Option<String>,
}

impl Report {
    /// Reads the selected events. The rows are in no set order until they are [arranged](Self::arrange).
    pub fn read(input: ExportInput<'_>, options: &ReportOptions) -> Result<Self> {
        let ExportInput { trace, selection, progress } = input;
        let labels = RowLabels::new(&trace.names, &options.globs);
        let (grouping, group_fields) = groups::divide(trace, options.by);
        let (statistics, has_overflowed) = if options.tree {
            tree::read(input, &labels, grouping)?
        } else if let Some(key) = &options.by_argument {
            (by_argument::read(input, &labels, key)?, false)
        } else {
            (Statistics::flat(trace, selection, &labels, grouping, progress)?, false)
        };
        Ok(Self {
            statistics,
            has_overflowed,
            gpu: None,
            labels,
            scope: Scope::of(trace, selection),
            group_fields,
            runs: trace.runs.clone(),
            hosts: layout::hosts(trace).into_iter().map(String::from).collect(),
            process_line: layout::process_line(trace),
        })
    }

    /// Sorts the rows, largest first, or by name if there is no metric; in a tree, among siblings.
    ///
    /// `top` keeps that many of each kind in each group, or in a tree that many below each row.
    pub fn arrange(&mut self, metric: Option<Metric>, top: Option<usize>) {
        self.statistics.sorted_by = metric;
        if let Some((metric, needed)) = metric.and_then(|metric| Some((metric, metric.prerequisite()?))) {
            if !self.statistics.rows.iter().any(|row| metric.is_present(metric.in_data(), row)) {
                self.statistics
                    .notes
                    .push(format!("no row has `{}` to be sorted by: {needed}", metric.word()));
            }
        }
        if self.statistics.is_tree {
            tree::arrange(&mut self.statistics, metric, top.unwrap_or(usize::MAX));
        } else {
            self.statistics.arrange(metric, top);
        }
    }

    /// The functions that were sampled in each row. The rows must have been arranged. This adds the samples' notes.
    pub fn functions<'a>(&mut self, profile: &Profile<'a>, trace: &Trace) -> FunctionReport<'a> {
        self.statistics.notes.extend_from_slice(&profile.samples.notes);
        FunctionReport::new(profile, &self.statistics, trace, &self.labels)
    }

    /// The lines above the tables: what ran, how it ended, and where.
    pub(super) fn header(&self, width: usize) -> Vec<String> {
        let mut lines = run_lines(&self.runs, width);
        lines.extend(self.process_line.clone());
        lines
    }

    /// What was left out on request, and then what the reading found.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = self.scope.notes();
        if self.statistics.rows_left_out > 0 {
            notes.push(rows_left_out_note(self.statistics.rows_left_out));
        }
        notes.extend_from_slice(&self.statistics.notes);
        notes
    }
}
