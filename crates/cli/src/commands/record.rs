//! `rangemark record`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use rangemark_recorder::Level;
use rangemark_trace::{Naming, Trace, summary_of};

use crate::input::with_progress;
use crate::launch::{self, Options};
use crate::say;

/// Run a program and its children, record their annotations, and print a summary
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    options: Options,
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
        outcome.summarise(summarise);
    }
    Ok(outcome.exit())
}

fn summarise(folder: &Path) -> Result<()> {
    let trace = Trace::open_with(&[folder], &Naming::Folded(Vec::new()))?;
    let summary = with_progress(&trace, |progress| summary_of(&trace, progress))?;
    io::stderr().write_all(format!("\n{summary}").as_bytes())?;
    if launch::log_level() >= Level::Info {
        let here = std::env::current_dir().unwrap_or_default();
        let short = folder.strip_prefix(here).ok().filter(|short| !short.as_os_str().is_empty());
        say(format_args!("the trace is in {}", short.unwrap_or(folder).display()));
    }
    Ok(())
}
