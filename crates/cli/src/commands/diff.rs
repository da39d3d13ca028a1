//! `rangemark diff`.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::builder::TypedValueParser;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use rangemark_analysis::diff::{Comparison, DiffOptions, MeasuredRun};
use rangemark_format::is_trace_file;
use rangemark_trace::stats::{Metric, MetricUnit};
use rangemark_trace::text::{Style, printable};

use crate::input::{FoldingArgs, SelectionArgs};
use crate::launch::record_quietly;
use crate::messages::{UsageError, say};
use crate::output;
use crate::values::{self, TextOrJson};

const DEFAULT_PAIRS: u32 = 300;

/// Compare two runs name by name, or fail a build that got slower
#[derive(clap::Args)]
#[command(
    override_usage = "rangemark diff [OPTIONS] <OLD> <NEW>\n       rangemark diff [OPTIONS] --old <RUN>... --new <RUN>...\n       \
                      rangemark diff [OPTIONS] --commands <OLD> <NEW>"
)]
pub struct Args {
    /// The earlier run: a trace, or a saved `report --format json`
    #[arg(value_name = "OLD", required_unless_present = "old", conflicts_with_all = ["old", "new"])]
    one_old: Option<PathBuf>,
    /// The later run
    #[arg(value_name = "NEW", required_unless_present = "old")]
    one_new: Option<PathBuf>,
    /// OLD and NEW are command lines: run them in turn, until it is sure what has changed
    #[arg(long, conflicts_with_all = ["old", "new"])]
    commands: bool,
    /// The most pairs of runs to make [default: 300]
    #[arg(long, value_name = "N", requires = "commands", value_parser = clap::value_parser!(u32).range(3..=10_000))]
    pairs: Option<u32>,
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
        max_pairs: args.commands.then_some(args.pairs.unwrap_or(DEFAULT_PAIRS) as usize),
        top: args.top,
        singled_out: args.selection.singled_out(&args.folding),
        scope: args.selection.scope(),
    };
    let old: Vec<_> = args.one_old.iter().chain(&args.old).collect();
    let new: Vec<_> = args.one_new.iter().chain(&args.new).collect();
    let comparison = match options.max_pairs {
        Some(max_pairs) => {
            args.run_in_pairs([old[0].as_os_str(), new[0].as_os_str()], max_pairs, &options)?
        }
        None => {
            let measure =
                |side: Vec<&PathBuf>| side.iter().map(|path| args.measure(path)).collect::<Result<_>>();
            Comparison::new(measure(old)?, measure(new)?, options)
        }
    };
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
        self.measure_trace(path, path)
    }

    fn measure_trace(&self, path: &Path, title: &Path) -> Result<MeasuredRun> {
        let opened = self.selection.open_folded(&[path.into()], &self.folding)?;
        opened.read(|input| MeasuredRun::of_trace(title, input, &self.folding.group, self.metric))
    }

    /// The two take turns to go first, so that neither gains from what the other has left warm.
    fn run_in_pairs(
        &self,
        lines: [&OsStr; 2],
        max_pairs: usize,
        options: &DiffOptions,
    ) -> Result<Comparison> {
        let style = ProgressStyle::with_template("pair {pos} of at most {len} {bar:40} {elapsed}")?;
        let bar = ProgressBar::new(max_pairs as u64).with_style(style).with_finish(ProgressFinish::AndClear);
        let mut sides = [Vec::new(), Vec::new()];
        loop {
            bar.inc(1);
            let pair = sides[0].len() + 1;
            for side in if pair % 2 == 1 { [0, 1] } else { [1, 0] } {
                let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
                record_quietly(lines[side], folder.path())?;
                let title = format!("run {pair} of `{}`", lines[side].to_string_lossy());
                sides[side].push(self.measure_trace(folder.path(), title.as_ref())?);
            }
            let [old, new] = sides.clone();
            let comparison = Comparison::new(old, new, options.clone());
            if pair == max_pairs || comparison.is_settled() {
                return Ok(comparison);
            }
        }
    }
}
