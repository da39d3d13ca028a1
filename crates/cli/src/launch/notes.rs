//! This launch's note in the trace folder, and what the notes of other launches say.
//!
//! A note is named `JOB~RANK~HOST-PID-TIME`, so that a thousand ranks can tell who else is in the
//! folder, and who has ended, from one listing and without opening a file.

use std::ffi::{CString, OsString};
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{self, ExitStatus};
use std::time::{Duration, Instant, SystemTime};
use std::{env, io, thread};

use anyhow::{Context, Result};
use rangemark_format::text::{Lossy, Text};
use rangemark_recorder::launcher;
use rangemark_trace::runs::{ENDED, Ending, RUNNING, Run};

use super::folder::{files, holds_trace, rank};
use super::{shell, warn};

/// The variables that give a job's number of ranks, innermost launcher first.
const SIZES: [&str; 6] = [
    "WORLD_SIZE",
    "OMPI_COMM_WORLD_SIZE",
    "MV2_COMM_WORLD_SIZE",
    "PMI_SIZE",
    "FLUX_JOB_SIZE",
    "SLURM_NTASKS",
];
/// How long the last rank to end waits for ranks that have yet to start.
const PATIENCE: Duration = Duration::from_secs(2);

/// The note of a program that this process starts.
pub struct Note {
    folder: PathBuf,
    name: String,
    run: Run,
    started: Instant,
    /// Whether the disk was above its floor. If not, the note is never written.
    has_room: bool,
}

impl Note {
    /// Writes it. That comes before the program starts, so trace files with no note are another run's.
    pub fn begin(folder: &Path, argv: &[OsString]) -> Result<Self> {
        let host = rustix::system::uname().nodename().to_bytes().to_vec();
        let started_unix_ns = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
        let mut plain_host = Text::<65>::new();
        plain_host.push_file_name(&host);
        let name =
            format!("{}{}-{}-{started_unix_ns}", prefix(), Lossy(plain_host.as_bytes()), process::id());
        let (command, host) = (shell::line(argv), Lossy(&host).to_string());
        let run = Run { command, host, rank: rank(), started_unix_ns, ..Run::default() };
        let has_room = rangemark_recorder::has_room_in(&CString::new(folder.as_os_str().as_bytes())?);
        let note = Self { folder: folder.into(), name, run, started: Instant::now(), has_room };
        if has_room {
            note.write(RUNNING).with_context(|| format!("cannot write to {}", folder.display()))?;
        }
        Ok(note)
    }

    pub fn has_room(&self) -> bool {
        self.has_room
    }

    /// Takes back the note of a program that did not start, and the folder if nothing else is in it.
    pub fn withdraw(self) {
        let _ = fs::remove_file(self.path(RUNNING)).and_then(|()| fs::remove_dir(&self.folder));
    }

    /// Notes how the program ended.
    pub fn end(mut self, status: ExitStatus) -> Self {
        if !self.has_room {
            return self;
        }
        self.run.duration_ns = Some(self.started.elapsed().as_nanos() as u64);
        self.run.ending =
            status.signal().map(Ending::Signal).or(status.code().map(Ending::Exit)).unwrap_or_default();
        if let Err(error) = self.write(ENDED).and_then(|()| fs::remove_file(self.path(RUNNING))) {
            warn(format_args!(
                "the program {}, which cannot be noted in {}: {error}",
                self.run.outcome(),
                self.folder.display()
            ));
        }
        self
    }

    /// The folder, if this process is the one to sum it up: among a job's ranks, the last to end.
    pub fn claim_summary(self, is_alone: bool) -> Option<PathBuf> {
        if is_alone || self.run.rank.is_none() {
            return Some(self.folder);
        }
        if !self.has_room {
            return None;
        }
        let (job, waiting) = (job(), Instant::now());
        loop {
            let ours: Vec<_> = notes(&self.folder).filter(|name| name.starts_with(&job)).collect();
            if ours.iter().any(|name| name.ends_with(RUNNING)) {
                return None;
            }
            if size().is_some_and(|size| ours.len() >= size) || waiting.elapsed() > PATIENCE {
                // Ranks that end together all get here; one of them makes the file.
                let claim = File::create_new(self.folder.join(format!(".{job}{}.summarised", ours.len())));
                return (!claim.is_err_and(|error| error.kind() == io::ErrorKind::AlreadyExists))
                    .then_some(self.folder);
            }
            thread::sleep(Duration::from_millis(100));
        }
    }

    /// The path of this launch's file of one kind.
    pub fn path(&self, extension: &str) -> PathBuf {
        self.folder.join(format!("{}.{extension}", self.name))
    }

    fn write(&self, extension: &str) -> io::Result<()> {
        let path = self.path(extension);
        File::create_new(&path)?
            .write_all(self.run.note().as_bytes())
            .inspect_err(|_| drop(fs::remove_file(&path)))
    }
}

/// Whether the folder holds anything but the other ranks of this process's job.
pub fn holds_another_run(folder: &Path) -> bool {
    // In this order, because a rank's note is there before its trace files.
    let (has_trace, notes) = (holds_trace(folder), notes(folder).collect::<Vec<_>>());
    let (job, own, is_rank) = (job(), prefix(), rank().is_some());
    let is_other_rank = |name: &String| is_rank && name.starts_with(&job) && !name.starts_with(&own);
    if notes.is_empty() { has_trace } else { !notes.iter().all(is_other_rank) }
}

fn notes(folder: &Path) -> impl Iterator<Item = String> {
    let is_note =
        |file: &PathBuf| file.extension().is_some_and(|extension| extension == ENDED || extension == RUNNING);
    let names = files(folder).filter(is_note).filter_map(|file| file.file_name()?.to_str().map(String::from));
    names.filter(|name| name.contains('~'))
}

fn size() -> Option<usize> {
    SIZES.iter().find_map(|name| env::var(name).ok()?.trim().parse().ok())
}

/// What the notes of all ranks of this job start with.
fn job() -> String {
    let id =
        launcher::job(rangemark_recorder::env).map_or("job".into(), |id| Lossy(id.as_bytes()).to_string());
    if rank().is_some() { format!("{id}-of-{}~", size().unwrap_or(0)) } else { "run~".into() }
}

fn prefix() -> String {
    format!("{}{}~", job(), rank().unwrap_or(0))
}
