//! `rangemark record`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use rangemark_analysis::profile::Samples;
use rangemark_analysis::report::summary;
use rangemark_format::SNAPSHOTS_FOLDER;
use rangemark_format::samples::{DEFAULT_HZ, MAX_HZ};
use rangemark_recorder::Level;
use rangemark_trace::text::Style;
use rangemark_trace::text::units::inflected;
use rangemark_trace::{Naming, Source, Trace};

use crate::input::with_progress;
use crate::launch::{self, LaunchOptions};
use crate::messages::say;
use crate::system::folder_entries;

/// Run a program and its children, record their annotations, and print a summary
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    options: LaunchOptions,
    /// Also sample the native stacks of running and waiting threads, for `report --functions` [default: 199
    /// times a second]
    #[arg(long, value_name = "HZ", require_equals = true)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_HZ)))]
    sample: Option<Option<u32>>,
    /// Print no summary
    #[arg(short, long)]
    quiet: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    #[arg(value_hint = clap::ValueHint::CommandWithArguments)]
    argv: Vec<OsString>,
}

pub fn run(mut args: Args) -> Result<ExitCode> {
    args.options.sample_hz = args.sample.map(|hz| hz.unwrap_or(DEFAULT_HZ));
    args.options.check()?;
    let outcome = launch::launch(&args.options, &args.argv)?;
    if !args.quiet {
        outcome.summarise(|folder| summarise(folder, &args.options));
    }
    Ok(outcome.exit())
}

fn summarise(folder: &Path, options: &LaunchOptions) -> Result<()> {
    let mut trace = Trace::open_with(&[folder], &Naming::Folded(Vec::new()))?;
    let mut samples = Samples::attach(&mut trace);
    if let Some(samples) = &mut samples {
        samples.forget_sampler_notes();
    }
    if !trace.names.iter().any(|name| name.source == Source::Cuda) {
        launch::sys::explain_no_cuda(options);
    }
    let text =
        with_progress(&trace, |progress| summary(&trace, samples.as_ref(), progress, Style::stderr()))?;
    io::stderr().write_all(format!("\n{text}").as_bytes())?;
    if launch::log_level() >= Level::Info {
        let shown = match folder.strip_prefix(std::env::current_dir().unwrap_or_default()) {
            Ok(relative) if !relative.as_os_str().is_empty() => relative,
            _ => folder,
        };
        say(format_args!("the trace is in {}", shown.display()));
        let snapshots = shown.join(SNAPSHOTS_FOLDER);
        if let count @ 1.. = folder_entries(&snapshots).count() as u64 {
            say(format_args!("{} in {}", inflected(count, "snapshot{ is|s are}"), snapshots.display()));
        }
    }
    Ok(())
}
