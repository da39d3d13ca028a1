//! `rangemark env`.

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use rangemark_recorder::Level;

use crate::launch::{self, LaunchOptions, environment, folder, libraries};
use crate::messages::say;
use crate::system::holds_trace;

/// Print shell lines that make every later command record, for job scripts
#[derive(clap::Args)]
#[command(after_help = "Use it as: eval \"$(rangemark env -o trace)\"")]
pub struct Args {
    #[command(flatten)]
    options: LaunchOptions,
}

pub fn run(args: Args) -> Result<ExitCode> {
    args.options.check()?;
    // A rank cannot tell an old run's files from those of the ranks that started before it.
    let is_taken = |path: &Path| folder::rank().is_none() && holds_trace(path);
    let libraries = libraries::unpack()?;
    let trace = folder::create(&args.options, "env".as_ref(), is_taken)?;
    for variable in environment::variables(&args.options, &trace, &libraries) {
        io::stdout().write_all(&variable.shell_line())?;
    }
    if launch::log_level() >= Level::Info && folder::rank().unwrap_or(0) == 0 {
        say(format_args!("recording to {}", trace.display()));
    }
    Ok(ExitCode::SUCCESS)
}
