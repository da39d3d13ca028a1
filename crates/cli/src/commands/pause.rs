//! `rangemark pause`, and what `resume` shares with it: writing to the control pages of running processes.

use std::fs::OpenOptions;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use rangemark_format::control;
use rangemark_trace::text::{printable, units};
use rangemark_trace::{Naming, Trace};

/// Stop a running program's recording, until `resume`
#[derive(clap::Args)]
pub struct Args {
    /// The trace folder, or the file of one process [default: the newest default folder]
    trace: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    set_state(args.trace, control::PAUSED, "paused")
}

pub(super) fn set_state(trace: Option<PathBuf>, state: u32, done: &str) -> Result<ExitCode> {
    let paths = crate::input::or_latest(trace.as_slice())?;
    let trace = Trace::open_with(&paths, &Naming::InDetails)?;
    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let running = trace.processes.iter().filter(|process| process.ending.may_be_running());
    // A mapping on another host need not ever see a write made here.
    let (here, elsewhere): (Vec<_>, Vec<_>) = running.partition(|process| process.host == host);
    for process in &here {
        let (path, offset) = &process.control;
        let page =
            OpenOptions::new().write(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path);
        page.and_then(|page| page.write_all_at(&state.to_le_bytes(), offset + control::STATE as u64))
            .with_context(|| format!("{}: cannot reach process {}", path.display(), process.pid))?;
    }
    if !here.is_empty() {
        crate::say(format_args!("{done} {}", units::counted(here.len() as u64, "process")));
    }
    match elsewhere.first() {
        Some(other) => bail!(
            "{} on other hosts, such as {}, cannot be reached from here: run this command there too",
            units::counted(elsewhere.len() as u64, "process"),
            printable(&other.host)
        ),
        None if here.is_empty() => {
            bail!(
                "{}: no running process records to it; a program joins at its first annotation",
                paths[0].display()
            )
        }
        None => Ok(ExitCode::SUCCESS),
    }
}
