//! `rangemark record`.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use rangemark_recorder::Level;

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
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM", value_hint = clap::ValueHint::CommandWithArguments)]
    argv: Vec<OsString>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let outcome = launch::launch(&args.options, &args.argv)?;
    if let Some(trace) = outcome.trace.as_ref().filter(|_| !args.quiet) {
        if launch::log_level() >= Level::Info {
            say(format_args!("the trace is in {}", trace.display()));
        }
    }
    Ok(outcome.exit())
}
