//! `rangemark pause` and `rangemark resume`: writing to the control pages of running processes.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use rangemark_format::control::{self, StateChange};
use rangemark_recorder::boot_ns;
use rangemark_trace::sys::FileAt;
use rangemark_trace::text::{printable, units};
use rangemark_trace::{Naming, Process, Trace};

use crate::input::or_latest;
use crate::messages::say;
use crate::sys;
use crate::system::host_name;

#[derive(clap::Args)]
pub struct Args {
    /// The trace folder, or the file of one process [default: the newest default folder]
    trace: Option<PathBuf>,
}

pub fn pause(args: Args) -> Result<ExitCode> {
    set_state(&args, control::PAUSED, "paused")
}

pub fn resume(args: Args) -> Result<ExitCode> {
    set_state(&args, control::RUNNING, "resumed")
}

fn set_state(args: &Args, state: u32, verb: &str) -> Result<ExitCode> {
    let paths = or_latest(args.trace.as_slice())?;
    let mut running = Trace::open_with(&paths, &Naming::InDetails)?.processes;
    running.retain(|process| process.ending.may_be_running());
    ensure!(
        !running.is_empty(),
        "{}: no running process records to it; a program joins at its first annotation",
        paths[0].display()
    );
    // A mapping on another host need not ever see a write made here.
    let host = host_name();
    let (here, elsewhere): (Vec<_>, Vec<_>) = running.iter().partition(|process| process.host == host);
    for process in &here {
        write_state(process, state)?;
    }
    if !here.is_empty() {
        say(format_args!("{verb} {}", units::counted(here.len() as u64, "process")));
    }
    if let Some(other) = elsewhere.first() {
        bail!(
            "{} on other hosts, such as {}, cannot be reached from here: run this command there too",
            units::counted(elsewhere.len() as u64, "process"),
            printable(&other.host)
        );
    }
    Ok(ExitCode::SUCCESS)
}

pub(super) fn write_state(process: &Process, state: u32) -> Result<()> {
    if read_state(process)? == state {
        return Ok(());
    }
    at_page(process, |file, page| {
        file.write_all_at(&state.to_le_bytes(), page + control::STATE as u64)?;
        let mut count = [0; 8];
        file.read_exact_at(&mut count, page + control::CHANGES as u64)?;
        let number = u64::from_le_bytes(count);
        let change = StateChange { boot_ns: boot_ns(), is_paused: state == control::PAUSED };
        file.write_all_at(&change.encode().to_le_bytes(), page + StateChange::offset(number) as u64)?;
        file.write_all_at(&number.wrapping_add(1).to_le_bytes(), page + control::CHANGES as u64)
    })
}

pub(super) fn read_state(process: &Process) -> Result<u32> {
    let mut bytes = [0; 4];
    at_page(process, |file, page| file.read_exact_at(&mut bytes, page + control::STATE as u64))?;
    Ok(u32::from_le_bytes(bytes))
}

/// Calls `act` with the file of the process's control page, and the offset of that page.
fn at_page(process: &Process, act: impl FnOnce(&File, u64) -> io::Result<()>) -> Result<()> {
    let path = &process.control_file;
    sys::open_plain_file(File::options().read(true).write(true), path)
        .and_then(|file| act(&file, process.control_offset))
        .with_context(|| format!("{}: cannot reach process {}", path.display(), process.pid))
}
