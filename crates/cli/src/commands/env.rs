//! `rangemark env`.

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use rangemark_recorder::Level;

use crate::launch::{self, Options, environment, folder, libraries};
use crate::say;

/// Print shell lines that make every later command record, for job scripts
#[derive(clap::Args)]
#[command(after_help = "Use it as: eval \"$(rangemark env -o trace)\"")]
pub struct Args {
    #[command(flatten)]
    options: Options,
}

pub fn run(args: Args) -> Result<ExitCode> {
    // A rank cannot tell an old run's files from those of the ranks that started before it.
    let is_taken = |path: &Path| folder::rank().is_none() && folder::holds_trace(path);
    let libraries = libraries::unpack()?;
    let trace = folder::create(&args.options, "env".as_ref(), is_taken)?;
    let variables = environment::variables(&args.options, &trace, &libraries);
    io::stdout()
        .write_all(&variables.iter().flat_map(environment::Variable::shell_line).collect::<Vec<_>>())?;
    if launch::log_level() >= Level::Info && folder::rank().unwrap_or(0) == 0 {
        say(format_args!("recording to {}", trace.display()));
    }
    Ok(ExitCode::SUCCESS)
}
