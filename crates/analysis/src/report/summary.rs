//! What `rangemark record` prints as the program has ended.

use std::sync::atomic::AtomicU64;

use anyhow::Result;
use rangemark_trace::chunks::ExportInput;
use rangemark_trace::stats::Metric;
use rangemark_trace::text::{self, Style};
use rangemark_trace::{Selection, Trace};

use super::build::{Report, ReportOptions};
use super::header::run_lines;
use crate::gpu::GpuAccount;
use crate::profile::{Profile, Samples};

/// With samples there are fewer rows than otherwise, and the first functions of a few.
const ROWS_OF_A_KIND: usize = 10;
const ROWS_WITH_FUNCTIONS: usize = 3;
const FUNCTIONS_OF_A_ROW: usize = 3;

/// The summary of a process at its exit, below a line for each command. What
/// matters most of the GPU's account comes first.
pub fn summary(
    trace: &Trace,
    samples: Option<&Samples>,
    progress: &AtomicU64,
    style: Style,
) -> Result<String> {
    let tables = match samples {
        Some(samples) => sampled_summary(
            ExportInput { trace, selection: &Selection::default(), progress },
            samples,
            style,
        )?,
        None => rangemark_trace::summary_below(trace, run_lines(&trace.runs, style.width), progress, style)?,
    };
    if !GpuAccount::applies_to(trace) {
        return Ok(tables);
    }
    let input = ExportInput { trace, selection: &Selection::default(), progress: &AtomicU64::new(0) };
    Ok(match GpuAccount::read(input) {
        Ok(account) => account.headline(style) + &tables,
        Err(error) => tables + &text::notes(&[format!("no account of the GPU's time: {error:#}")], style),
    })
}

fn sampled_summary(input: ExportInput<'_>, samples: &Samples, style: Style) -> Result<String> {
    let mut report = Report::read(input, &ReportOptions::default())?;
    report.arrange(Some(Metric::Total), Some(ROWS_OF_A_KIND));
    let profile = Profile::read(ExportInput { progress: &AtomicU64::new(0), ..input }, samples)?;
    let mut functions = report.functions(&profile, input.trace);
    functions.keep_busiest(ROWS_WITH_FUNCTIONS);
    report.statistics.notes.push("`rangemark report --functions` shows more of the samples".into());
    let mut bytes = Vec::new();
    report.write_text_with(&functions, FUNCTIONS_OF_A_ROW, style, &mut bytes)?;
    Ok(String::from_utf8(bytes)?)
}
