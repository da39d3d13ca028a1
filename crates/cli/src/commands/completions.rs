//! `rangemark completions`.

use std::io::{self, Write};
use std::process::ExitCode;

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = "For bash: source <(rangemark completions bash)")]
pub struct Args {
    /// The shell to complete in
    shell: clap_complete::Shell,
}

pub fn run(args: Args, mut cli: clap::Command) -> anyhow::Result<ExitCode> {
    // `generate` panics if it cannot write, as into a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut cli, "rangemark", &mut script);
    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
