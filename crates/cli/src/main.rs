//! The `rangemark` command: arguments, launching and printing.
//!
//! Each module uses only those before it: `messages`, `sys`, `system`, `values`, `output`, `launch`, `input`, `stand_in`,
//! `commands`.

mod commands;
mod input;
mod launch;
mod messages;
mod output;
mod stand_in;
mod sys;
mod system;
mod values;

use std::io;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use commands::Cli;
use messages::{UsageError, say};

fn main() -> ExitCode {
    sys::prepare_console();
    let error = match Cli::parse().run() {
        Ok(status) => return status,
        Err(error) => error,
    };
    if error.is::<UsageError>() {
        bad_usage(error);
    }
    if is_broken_pipe(&error) {
        return ExitCode::SUCCESS;
    }
    say(format_args!("error: {error:#}"));
    ExitCode::FAILURE
}

/// The reader of our output has seen enough, as `head` does.
fn is_broken_pipe(error: &anyhow::Error) -> bool {
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
    causes.any(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}

/// Ends as clap does for a mistake that it finds itself, with the usage of the subcommand.
fn bad_usage(message: impl std::fmt::Display) -> ! {
    let mut whole = Cli::command();
    whole.build();
    let subcommand = whole.find_subcommand(std::env::args_os().nth(1).unwrap_or_default()).cloned();
    subcommand.unwrap_or(whole).error(clap::error::ErrorKind::InvalidValue, message).exit()
}
