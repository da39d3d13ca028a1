//! `rangemark record`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use rangemark_analysis::report::summary;
use rangemark_recorder::Level;
use rangemark_trace::text::Style;
use rangemark_trace::{Naming, Source, Trace};

use crate::input::with_progress;
use crate::launch::{self, LaunchOptions};
use crate::messages::say;

/// Run a program and its children, record their annotations, and print a summary
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    options: LaunchOptions,
    /// Print no summary
    #[arg(short, long)]
    quiet: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    #[arg(value_hint = clap::ValueHint::CommandWithArguments)]
    argv: Vec<OsString>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let outcome = launch::launch(&args.options, &args.argv)?;
    if !args.quiet {
        outcome.summarise(|folder| summarise(folder, &args.options));
    }
    Ok(outcome.exit())
}

fn summarise(folder: &Path, options: &LaunchOptions) -> Result<()> {
    let trace = Trace::open_with(&[folder], &Naming::Folded(Vec::new()))?;
    if !trace.names.iter().any(|name| name.source == Source::Cuda) {
        launch::runtimes::explain_no_cuda(options);
    }
    let text = with_progress(&trace, |progress| summary(&trace, progress, Style::stderr()))?;
    io::stderr().write_all(format!("\n{text}").as_bytes())?;
    if launch::log_level() >= Level::Info {
        let shown = match folder.strip_prefix(std::env::current_dir().unwrap_or_default()) {
            Ok(relative) if !relative.as_os_str().is_empty() => relative,
            _ => folder,
        };
        say(format_args!("the trace is in {}", shown.display()));
    }
    Ok(())
}
