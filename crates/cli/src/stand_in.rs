//! What the commands that stand in for another tool share: record a run, then convert it.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::builder::TypedValueParser;
use clap::error::ErrorKind;
use clap::{Arg, Command};
use rangemark_trace::{Ending, Process, Trace};

use crate::input::Opened;
use crate::launch::{self, LaunchOptions};
use crate::messages::say;
use crate::{output, system};

/// Flags for what we do not do, each group with its reason. `-x/--name` is one flag with two spellings.
pub fn refused(groups: &[(&'static str, &'static str)], max_values: usize) -> Vec<Arg> {
    let mut args = Vec::new();
    for &(flags, why) in groups {
        for flag in flags.split_whitespace() {
            let arg = hidden(flag).num_args(0..=max_values).allow_negative_numbers(true);
            args.push(arg.default_missing_value("").value_parser(UnsupportedFlag { flag, why }));
        }
    }
    args
}

/// Flags that change nothing here. One that ends in `=` takes a value, and one that ends in `?` may.
pub fn ignored(flags: &'static str) -> Vec<Arg> {
    let mut args = Vec::new();
    for flag in flags.split_whitespace() {
        let arg = hidden(flag.trim_end_matches(['=', '?']));
        args.push(match flag.chars().last() {
            Some('=') => arg.allow_negative_numbers(true),
            Some('?') => arg.num_args(0..=1),
            _ => arg.action(clap::ArgAction::SetTrue),
        });
    }
    args
}

fn hidden(flag: &'static str) -> Arg {
    let (short, long) = flag.split_once("--").unwrap_or(("", flag));
    Arg::new(flag).long(long).short(short.chars().nth(1)).hide(true)
}

/// A parser that refuses every value, with the reason.
#[derive(Clone)]
struct UnsupportedFlag {
    flag: &'static str,
    why: &'static str,
}

impl TypedValueParser for UnsupportedFlag {
    type Value = bool;

    fn parse_ref(&self, _: &Command, _: Option<&Arg>, _: &OsStr) -> Result<bool, clap::Error> {
        let Self { flag, why } = self;
        Err(clap::Error::raw(ErrorKind::InvalidValue, format!("{flag} is not supported: rangemark {why}\n")))
    }
}

/// Runs the program, and gives `convert` its trace, which has at least one process. Each launch has a trace
/// of its own, hidden in `folder`, so ranks need not wait for each other. It stays only if it is still needed.
pub fn run(
    options: LaunchOptions,
    argv: &[OsString],
    folder: &Path,
    convert: impl FnOnce(Trace) -> Result<()>,
) -> Result<ExitCode> {
    let staging =
        output::staging_folder(folder).with_context(|| format!("cannot write to {}", folder.display()))?;
    let options = LaunchOptions { output: Some(staging.path().into()), is_private: true, ..options };
    let outcome = launch::launch(&options, argv)?;
    let Some(path) = &outcome.trace else {
        drop(staging);
        return Ok(outcome.exit());
    };
    let mut is_being_written = false;
    let converted = open_launched(path, argv, outcome.pid).and_then(|trace| {
        is_being_written = trace.processes.iter().any(|process| process.ending.may_be_running());
        convert(trace)
    });
    if let Err(error) = &converted {
        say(format_args!("error: {error:#}"));
    }
    // The folder must be gone before `exit`, which may end this process with a signal.
    if is_being_written || converted.is_err() {
        say(format_args!("the trace is kept in {}", staging.keep().display()));
    } else {
        drop(staging);
    }
    let status = outcome.exit();
    Ok(if converted.is_err() && status == ExitCode::SUCCESS { ExitCode::FAILURE } else { status })
}

fn open_launched(path: &Path, argv: &[OsString], pid: u32) -> Result<Trace> {
    let mut trace = Trace::open(&[path])?;
    if trace.processes.is_empty() {
        trace.processes.push(silent_process(argv, pid));
    }
    Ok(trace)
}

/// A program that recorded nothing still gets its files, since the script that follows expects them.
fn silent_process(argv: &[OsString], pid: u32) -> Process {
    Process {
        host: system::host_name(),
        program: Path::new(&argv[0]).file_name().unwrap_or_default().to_string_lossy().into(),
        pid,
        parent_pid: std::process::id(),
        rank: launch::folder::rank(),
        ending: Ending::Exited,
        ..Process::default()
    }
}

/// Some of a trace's processes, as a trace of their own.
pub fn part(processes: &[&Process]) -> Result<Opened> {
    let paths: Vec<PathBuf> = processes.iter().flat_map(|process| process.files.clone()).collect();
    let mut trace = Trace::open(&paths)?;
    if paths.is_empty() {
        trace.processes.extend(processes.iter().copied().cloned());
    }
    Ok(Opened::whole(trace, paths))
}
