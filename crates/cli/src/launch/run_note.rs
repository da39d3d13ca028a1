//! This launch's note in the trace folder, and what the notes of other launches say.
//!
//! A note is named `JOB~RANK~HOST-PID-TIME`, so that a thousand ranks can tell who else is in the
//! folder, and who has ended, from one listing and without opening a file.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, io, process, thread};

use anyhow::{Context, Result};
use rangemark_format::text::{Lossy, Text};
use rangemark_recorder::launcher;
use rangemark_trace::runs::{ENDED, RUNNING, RecordedRun, RunEnding};

use super::folder::rank;
use super::options::warn;
use super::shell;
use crate::system::{c_path, folder_entries, has_extension, holds_trace, host_name, unix_ns};

/// The variables that give a job's number of ranks, innermost launcher first.
const SIZE_VARIABLES: [&str; 6] = [
    "WORLD_SIZE",
    "OMPI_COMM_WORLD_SIZE",
    "MV2_COMM_WORLD_SIZE",
    "PMI_SIZE",
    "FLUX_JOB_SIZE",
    "SLURM_NTASKS",
];
/// How long the last rank to end waits for ranks that have yet to start.
const MAX_WAIT: Duration = Duration::from_secs(2);

/// The note of a program that this process starts.
pub struct RunNote {
    folder: PathBuf,
    /// The file's name, without its extension.
    name: String,
    run: RecordedRun,
    started: Instant,
    /// Whether the disk had enough free space to record. If not, the note is never written.
    has_room: bool,
}

impl RunNote {
    /// Writes it. That comes before the program starts, so trace files with no note are another run's.
    pub fn begin(folder: &Path, argv: &[OsString]) -> Result<Self> {
        let host = host_name();
        let run = RecordedRun {
            command: shell::line(argv),
            host: host.clone(),
            rank: rank(),
            started_unix_ns: unix_ns(),
            ..RecordedRun::default()
        };
        let mut plain_host = Text::<65>::new();
        plain_host.push_file_name(host.as_bytes());
        let name = format!(
            "{}{}-{}-{}",
            rank_prefix(),
            Lossy(plain_host.as_bytes()),
            process::id(),
            run.started_unix_ns
        );
        let has_room = rangemark_recorder::has_room_in(&c_path(folder)?);
        let note = Self { folder: folder.into(), name, run, started: Instant::now(), has_room };
        if has_room {
            note.write(RUNNING).with_context(|| format!("cannot write to {}", folder.display()))?;
        }
        Ok(note)
    }

    pub fn has_room(&self) -> bool {
        self.has_room
    }

    #[allow(dead_code, reason = "only Linux samples")]
    pub fn run(&self) -> &RecordedRun {
        &self.run
    }

    /// Its path without the extension, which no other launch has.
    #[allow(dead_code, reason = "only Linux samples")]
    pub fn stem(&self) -> PathBuf {
        self.folder.join(&self.name)
    }

    /// Takes back the note of a program that did not start, and the folder if nothing else is in it.
    pub fn withdraw(self) {
        if fs::remove_file(self.path(RUNNING)).is_ok() {
            let _ = fs::remove_dir(&self.folder);
        }
    }

    /// Notes how the program ended.
    pub fn end(&mut self, ending: RunEnding) {
        if !self.has_room {
            return;
        }
        self.run.duration_ns = Some(self.started.elapsed().as_nanos() as u64);
        self.run.ending = ending;
        if let Err(error) = self.write(ENDED).and_then(|()| fs::remove_file(self.path(RUNNING))) {
            warn(format_args!(
                "the program {}, which cannot be noted in {}: {error}",
                self.run.outcome(),
                self.folder.display()
            ));
        }
    }

    /// The folder, if this process is the one to sum it up: among a job's ranks, the last to end.
    pub fn claim_summary(self, is_alone: bool) -> Option<PathBuf> {
        if is_alone || self.run.rank.is_none() {
            return Some(self.folder);
        }
        if !self.has_room {
            return None;
        }
        let job = job_prefix();
        let ended = self.count_ended_ranks(&job)?;
        // Ranks that end together all get here; one of them makes the file.
        match File::create_new(self.folder.join(format!(".{job}{ended}.summarised"))) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => None,
            _ => Some(self.folder),
        }
    }

    /// Waits a little for ranks that have yet to start. Gives `None` as soon as any rank is running.
    fn count_ended_ranks(&self, job: &str) -> Option<usize> {
        let waiting = Instant::now();
        loop {
            let mut names = note_names(&self.folder);
            names.retain(|name| name.starts_with(job));
            if names.iter().any(|name| name.ends_with(RUNNING)) {
                return None;
            }
            if job_size().is_some_and(|size| names.len() >= size) || waiting.elapsed() > MAX_WAIT {
                return Some(names.len());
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
        let written = File::create_new(&path)?.write_all(self.run.note().as_bytes());
        if written.is_err() {
            let _ = fs::remove_file(&path);
        }
        written
    }
}

/// Whether the folder holds anything but the other ranks of this process's job.
pub fn holds_another_run(folder: &Path) -> bool {
    // The trace is looked for first, because a rank's note is there before its trace files.
    let has_trace = holds_trace(folder);
    let names = note_names(folder);
    if names.is_empty() {
        return has_trace;
    }
    let job = job_prefix();
    let own = rank_prefix();
    rank().is_none() || names.iter().any(|name| !name.starts_with(&job) || name.starts_with(&own))
}

fn note_names(folder: &Path) -> Vec<String> {
    let mut names = Vec::new();
    for file in folder_entries(folder) {
        let Some(name) = file.file_name().and_then(OsStr::to_str) else { continue };
        if has_extension(&file, &[ENDED, RUNNING]) && name.contains('~') {
            names.push(name.into());
        }
    }
    names
}

fn job_size() -> Option<usize> {
    SIZE_VARIABLES.iter().find_map(|name| env::var(name).ok()?.trim().parse().ok())
}

/// What the notes of all ranks of this job start with.
fn job_prefix() -> String {
    if rank().is_none() {
        return "run~".into();
    }
    let size = job_size().unwrap_or(0);
    match launcher::job(rangemark_recorder::env) {
        Some(id) => format!("{}-of-{size}~", Lossy(id.as_bytes())),
        None => format!("job-of-{size}~"),
    }
}

/// What the notes of this rank start with.
fn rank_prefix() -> String {
    format!("{}{}~", job_prefix(), rank().unwrap_or(0))
}
