//! `rangemark env`.

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use rangemark_recorder::Level;

use crate::launch::{self, LaunchOptions, environment, folder};
use crate::messages::{UsageError, say};
use crate::sys;
use crate::system::holds_trace;

/// Print shell lines that make every later command record, for job scripts
#[derive(clap::Args)]
#[command(after_help = "Use it as: eval \"$(rangemark env -o trace)\"")]
pub struct Args {
    #[command(flatten)]
    options: LaunchOptions,
}

pub fn run(args: Args) -> Result<ExitCode> {
    ensure!(
        sys::HAS_POSIX_SHELL,
        UsageError::new(
            "`env` is only for the shells of Linux and macOS; `rangemark record -- cmd` records a whole shell"
        )
    );
    args.options.check()?;
    // A rank cannot tell an old run's files from those of the ranks that started before it.
    let is_taken = |path: &Path| folder::rank().is_none() && holds_trace(path);
    let collector = launch::sys::unpack_collector()?;
    let trace = folder::create(&args.options, "env".as_ref(), is_taken)?;
    for variable in environment::variables(&args.options, &trace, collector.as_deref()) {
        io::stdout().write_all(&variable.shell_line())?;
    }
    if launch::log_level() >= Level::Info && folder::rank().unwrap_or(0) == 0 {
        say(format_args!("recording to {}", trace.display()));
    }
    Ok(ExitCode::SUCCESS)
}
