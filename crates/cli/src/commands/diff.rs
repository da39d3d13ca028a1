//! `rangemark diff`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::builder::TypedValueParser;
use rangemark_analysis::diff::{Comparison, DiffOptions, MeasuredRun};
use rangemark_format::is_trace_file;
use rangemark_trace::stats::{Metric, MetricUnit};
use rangemark_trace::text::{Style, printable};

use crate::input::{FoldingArgs, SelectionArgs};
use crate::messages::{UsageError, say};
use crate::output;
use crate::values::{self, TextOrJson};

/// Compare two runs name by name, or fail a build that got slower
#[derive(clap::Args)]
#[command(
    override_usage = "rangemark diff [OPTIONS] <OLD> <NEW>\n       rangemark diff [OPTIONS] --old <RUN>... --new <RUN>..."
)]
pub struct Args {
    /// The earlier run: a trace, or a saved `report --format json`
    #[arg(value_name = "OLD", required_unless_present = "old", conflicts_with_all = ["old", "new"])]
    one_old: Option<PathBuf>,
    /// The later run
    #[arg(value_name = "NEW", required_unless_present = "old")]
    one_new: Option<PathBuf>,
    /// Several earlier runs, to tell change from noise
    #[arg(long, value_name = "RUN", num_args = 1.., requires = "new")]
    old: Vec<PathBuf>,
    /// Several later runs
    #[arg(long, value_name = "RUN", num_args = 1.., requires = "old")]
    new: Vec<PathBuf>,
    /// What to compare
    #[arg(long, default_value = "total", value_parser = metric_parser())]
    metric: Metric,
    /// Exit with 1 if any name rose by more than this, or if a run is incomplete
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    fail_over: Option<f64>,
    /// Ignore a change smaller than this: a duration such as 1ms, a size such as 4K, or a count, as the metric has it
    #[arg(long, value_name = "AMOUNT")]
    floor: Option<String>,
    #[command(flatten)]
    folding: FoldingArgs,
    /// Show only the N largest changes; all are judged
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// How to print the result
    #[arg(long, default_value = "text")]
    format: TextOrJson,
    #[command(flatten)]
    selection: SelectionArgs,
}

fn metric_parser() -> impl TypedValueParser<Value = Metric> {
    values::metric(&[]).map(|metric| metric.expect("every choice is a metric"))
}

fn parse_percent(text: &str) -> Result<f64, &'static str> {
    match text.trim().trim_end_matches('%').trim().parse::<f64>() {
        Ok(percent) if percent.is_finite() && percent >= 0.0 => Ok(percent),
        _ => Err("expected a percentage such as 10 or 2.5%"),
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    let options = DiffOptions {
        metric: args.metric,
        floor: args.floor()? as f64,
        limit_percent: args.fail_over,
        top: args.top,
        singled_out: args.selection.singled_out(&args.folding),
        scope: args.selection.scope(),
    };
    let old = args.one_old.iter().chain(&args.old).map(|path| args.measure(path)).collect::<Result<_>>()?;
    let new = args.one_new.iter().chain(&args.new).map(|path| args.measure(path)).collect::<Result<_>>()?;
    let comparison = Comparison::new(old, new, options);
    let printed = match args.format {
        TextOrJson::Text => output::print_styled(|out| comparison.write_text(Style::stdout(), out)),
        TextOrJson::Json => output::print_data(|out| comparison.write_json(out)),
    };
    // The verdict stands even if nobody reads the table to its end.
    if let Some(reason) = comparison.failure() {
        say(format_args!("failed: {}", printable(&reason)));
        return Ok(ExitCode::FAILURE);
    }
    printed?;
    Ok(ExitCode::SUCCESS)
}

impl Args {
    /// What `--floor` means depends on the metric, so clap cannot parse it.
    fn floor(&self) -> Result<u64, UsageError> {
        let Some(text) = &self.floor else { return Ok(0) };
        if self.metric.unit() == MetricUnit::Nanoseconds {
            return values::duration(text).map_err(|error| UsageError::new(format_args!("--floor: {error}")));
        }
        if self.metric.unit() == MetricUnit::Bytes && text.trim() != "0" {
            let size = rangemark_recorder::settings::size(text.as_bytes());
            return size.ok_or(UsageError::new("--floor: expected a size such as 100 or 4K"));
        }
        text.trim().parse().map_err(|_| UsageError::new("--floor: expected a number of calls"))
    }

    fn measure(&self, path: &Path) -> Result<MeasuredRun> {
        // Whatever is there and is no trace is taken for a saved report, a pipe included.
        if path.exists() && !path.is_dir() && !is_trace_file(path) {
            let filter = self.selection.filter.as_deref().unwrap_or_default();
            return MeasuredRun::of_saved_report(path, filter, self.metric);
        }
        let opened = self.selection.open_folded(&[path.into()], &self.folding)?;
        opened.read(|input| MeasuredRun::of_trace(path, input, &self.folding.group, self.metric))
    }
}
