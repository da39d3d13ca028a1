//! The `rangemark` command: arguments, launching and printing.

mod commands;
mod input;
mod launch;
mod output;
mod stand_in;
mod values;

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use rangemark_trace::text::printable;

/// Record the annotations of Rust, C, C++ and Python programs, and see where the time went.
#[derive(Parser)]
#[command(name = "rangemark", version, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    Cli::parse().command.run().unwrap_or_else(|error| {
        if is_broken_pipe(&error) {
            return ExitCode::SUCCESS;
        }
        say(format_args!("error: {error:#}"));
        ExitCode::FAILURE
    })
}

/// The reader of our output has seen enough, as `head` does.
fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error
        .chain()
        .filter_map(|cause| cause.downcast_ref::<io::Error>())
        .any(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}

/// Prints one line on stderr, in one write so that ranks do not interleave. A closed stderr is no error.
fn say(message: impl Display) {
    let lines: Vec<_> = message.to_string().split('\n').map(printable).collect();
    let _ = io::stderr().write_all(format!("rangemark: {}\n", lines.join("\n")).as_bytes());
}

/// Ends as clap does for a mistake that it finds itself.
fn bad_usage(message: impl Display) -> ! {
    let mut whole = Cli::command();
    whole.build();
    let used = std::env::args_os().nth(1).and_then(|name| whole.find_subcommand(name).cloned());
    used.unwrap_or(whole).error(clap::error::ErrorKind::InvalidValue, message).exit()
}
