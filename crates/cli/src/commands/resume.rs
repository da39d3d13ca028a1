//! `rangemark resume`.

use std::path::PathBuf;
use std::process::ExitCode;

use rangemark_format::control;

/// Let a paused program record again
#[derive(clap::Args)]
pub struct Args {
    /// The trace folder, or the file of one process [default: the newest default folder]
    trace: Option<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    super::pause::set_state(args.trace, control::RUNNING, "resumed")
}
