//! `rangemark report`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::ValueEnum;
use clap::builder::TypedValueParser;
use rangemark_analysis::gpu::GpuAccount;
use rangemark_analysis::report::{Report, ReportOptions, SplitBy};
use rangemark_analysis::slowest::Slowest;
use rangemark_trace::stats::Metric;
use rangemark_trace::text::Style;
use rangemark_viewer::{HtmlReport, Input};

use crate::input::{FoldingArgs, InputArgs, with_progress};
use crate::messages::{UsageError, say, say_notes};
use crate::output::{self, Existing};
use crate::values;

const DEFAULT_SLOWEST_CALLS: usize = 10;
const DEFAULT_GPU_ROWS: usize = 10;
const DEFAULT_FUNCTIONS: usize = 10;
const NO_SAMPLES: &str = "this trace has no stack samples; `rangemark record --sample` takes them";

/// Show where the time went
#[derive(clap::Args)]
pub struct Args {
    /// A row for each call path, not each name
    #[arg(long)]
    tree: bool,
    /// Separate rows for each rank, process or thread, and the imbalance between them; or with arg:KEY, for each
    /// value of that argument
    #[arg(long, value_name = "rank|process|thread|arg:KEY", value_parser = parse_by)]
    by: Option<By>,
    /// List the slowest calls of this name or glob, with their arguments, children and linked work
    #[arg(long, value_name = "NAME", conflicts_with_all = ["tree", "by", "sort", "group"])]
    slowest: Option<String>,
    /// Account for each GPU's time: compute, communication, copies, and what the host did while it was idle
    #[arg(long, conflicts_with_all = ["slowest", "group"])]
    gpu: bool,
    /// List the functions that ran or waited in each range; needs `record --sample`
    #[arg(long, conflicts_with_all = ["slowest", "gpu"])]
    functions: bool,
    #[command(flatten)]
    folding: FoldingArgs,
    /// The column to sort by
    #[arg(long, value_name = "COLUMN", default_value = "total", value_parser = sort_parser())]
    sort: SortColumn,
    /// Show only the first N rows of each table, or below each row of a tree [default: all; 10 for --slowest,
    /// --gpu and a row's functions; as many as fit for html]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// How to write it [default: by the extension of -o, or else text]
    #[arg(long)]
    format: Option<ReportFormat>,
    /// The file to write or replace
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    #[command(flatten)]
    input: InputArgs,
}

/// `None` is by name. The alias keeps clap from reading it as an absent option.
type SortColumn = Option<Metric>;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum ReportFormat {
    Text,
    Json,
    Csv,
    Html,
}

#[derive(Clone)]
enum By {
    Group(SplitBy),
    Argument(String),
}

fn parse_by(text: &str) -> Result<By, &'static str> {
    match (text.strip_prefix("arg:"), SplitBy::ALL.into_iter().find(|by| by.noun() == text)) {
        (Some(key), _) if !key.is_empty() => Ok(By::Argument(key.into())),
        (_, Some(by)) => Ok(By::Group(by)),
        _ => Err("expected rank, process, thread, or arg: and the key of an argument, as in arg:route"),
    }
}

fn sort_parser() -> impl TypedValueParser<Value = SortColumn> {
    values::metric(&["name"])
}

/// The trace is read before the output is opened, so that an error in the one is not blamed on the other.
pub fn run(mut args: Args) -> Result<ExitCode> {
    if args.functions && args.format() == ReportFormat::Csv {
        bail!(UsageError::new("--functions writes text, json or html"));
    }
    if matches!(args.by, Some(By::Argument(_))) && (args.tree || args.functions) {
        bail!(UsageError::new("--by arg:KEY goes with neither --tree nor --functions"));
    }
    if args.functions || args.format() == ReportFormat::Html {
        args.input.ask_for_samples();
    }
    match &args.slowest {
        Some(name) => args.write_slowest(name)?,
        None if args.gpu && matches!(args.format(), ReportFormat::Text | ReportFormat::Csv) => {
            args.write_gpu_account()?
        }
        None if args.format() == ReportFormat::Html => args.write_page()?,
        None => args.write_report()?,
    }
    Ok(ExitCode::SUCCESS)
}

impl Args {
    fn format(&self) -> ReportFormat {
        if let Some(format) = self.format {
            return format;
        }
        let extension = self.output.extension().unwrap_or_default().to_string_lossy();
        ReportFormat::from_str(&extension, true).unwrap_or(ReportFormat::Text)
    }

    fn write_slowest(&self, name: &str) -> Result<()> {
        let format = self.format();
        if matches!(format, ReportFormat::Csv | ReportFormat::Html) {
            bail!(UsageError::new("--slowest writes text or json"));
        }
        let opened = self.input.open()?;
        let count = self.top.unwrap_or(DEFAULT_SLOWEST_CALLS);
        let mut slowest = opened.read(|input| Slowest::find(input, name, count))?;
        opened.read(|input| slowest.add_children(input))?;
        match format {
            ReportFormat::Json => self.write_data(&|out| slowest.write_json(out)),
            _ => self.write_text(&|style, out| slowest.write_text(style, out)),
        }
    }

    fn write_gpu_account(&self) -> Result<()> {
        if self.format() != ReportFormat::Text {
            bail!(UsageError::new("--gpu writes text, json or html"));
        }
        if self.tree || self.by.is_some() {
            bail!(UsageError::new(
                "--tree and --by arrange the rows of a report, which --gpu has only in json"
            ));
        }
        let opened = self.input.open_folded(&self.folding)?;
        let account = opened.read(GpuAccount::read)?;
        self.write_text(&|style, out| account.write_text(self.top.unwrap_or(DEFAULT_GPU_ROWS), style, out))
    }

    fn options(&self) -> ReportOptions {
        let mut options =
            ReportOptions { tree: self.tree, globs: self.folding.group.clone(), ..ReportOptions::default() };
        match &self.by {
            Some(By::Group(by)) => options.by = Some(*by),
            Some(By::Argument(key)) => options.by_argument = Some(key.clone()),
            None => {}
        }
        options
    }

    fn write_page(&self) -> Result<()> {
        let input = Input::from(self.input.open_folded(&self.folding)?);
        if self.functions && input.samples.is_none() {
            say(NO_SAMPLES);
        }
        let page = with_progress(&input.trace, |progress| {
            HtmlReport::read(&input, self.options(), self.sort, self.top, progress)
        })?;
        self.write_data(&|out| page.write(out))
    }

    fn write_report(&self) -> Result<()> {
        let opened = self.input.open_folded(&self.folding)?;
        let mut report = opened.read(|input| Report::read(input, &self.options()))?;
        report.arrange(self.sort, self.top);
        if self.gpu {
            report.gpu = Some(opened.read(GpuAccount::read)?);
        }
        let profile = opened.profile()?;
        let functions = profile.as_ref().map(|profile| report.functions(profile, &opened.trace));
        if functions.is_none() && self.functions {
            report.statistics.notes.push(NO_SAMPLES.into());
        } else if functions.is_none() && !opened.trace.sample_files.is_empty() {
            report.statistics.notes.push("this trace has stack samples, which --functions shows".into());
        }
        match self.format() {
            ReportFormat::Text => self.write_text(&|style, out| match &functions {
                Some(functions) => {
                    report.write_text_with(functions, self.top.unwrap_or(DEFAULT_FUNCTIONS), style, out)
                }
                None => report.write_text(style, out),
            }),
            ReportFormat::Json => self.write_data(&|out| report.write_json(functions.as_ref(), out)),
            _ => {
                self.write_data(&|out| report.write_csv(out))?;
                say_notes(&report.notes());
                Ok(())
            }
        }
    }

    fn write_text(&self, fill: &dyn Fn(Style, &mut dyn Write) -> io::Result<()>) -> Result<()> {
        if self.output == Path::new("-") {
            output::print_styled(|out| fill(Style::stdout(), out))
        } else {
            self.write_data(&|out| fill(Style::plain(), out))
        }
    }

    fn write_data(&self, fill: &dyn Fn(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        output::write(&self.output, Existing::Replace, |out| Ok(fill(out)?))?;
        Ok(())
    }
}
