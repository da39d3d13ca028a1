//! One launch, from the preparations to the summary and the exit.

use std::ffi::OsString;
use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};

use anyhow::Result;
use rangemark_format::GUESTS_EXTENSION;

use super::folder::{self, FolderTaken};
use super::options::LaunchOptions;
use super::run_note::{self, RunNote};
use super::sys::{self, GuestFile, Sampling, supervise};
use super::{environment, out_of_memory};
use crate::messages::say;

/// How a launch ended.
pub struct LaunchOutcome {
    /// The trace, if the program was recorded and no other rank is going to sum it up.
    pub trace: Option<PathBuf>,
    /// The program's, or 0 if it did not start.
    pub pid: u32,
    status: ExitStatus,
}

impl LaunchOutcome {
    /// Has `summarise` read the trace, if there is one, so that no crash or kill there can change
    /// how this process ends. If there is no summary, one line says why.
    pub fn summarise(&self, summarise: impl FnOnce(&Path) -> Result<()>) {
        let Some(folder) = &self.trace else { return };
        let ended = supervise::run_apart(self.status, |if_stuck| {
            out_of_memory::end_with(if_stuck, &no_output("summary", "out of memory", folder));
            if let Err(error) = summarise(folder) {
                say(format_args!("no summary: {error:#}"));
            }
        });
        match ended {
            Ok(status) if status.success() => {}
            Ok(status) => say(no_output("summary", format_args!("the reader ended with {status}"), folder)),
            Err(error) => say(no_output("summary", format_args!("fork failed: {error}"), folder)),
        }
    }

    /// Ends this process as the program ended.
    pub fn exit(self) -> ExitCode {
        supervise::end_like(self.status).into()
    }
}

/// Runs `argv` to its end. If it cannot be recorded, it says why and runs it all the same.
pub fn launch(options: &LaunchOptions, argv: &[OsString]) -> Result<LaunchOutcome> {
    let mut command = Command::new(&argv[0]);
    command.args(&argv[1..]);
    let mut recording = match PreparedRecording::new(options, argv, &mut command) {
        Ok(recording) => Some(recording),
        Err(error) if error.is::<FolderTaken>() => return Err(error),
        Err(error) => {
            say(format_args!("{error:#}; running the program without recording"));
            command.env("RANGEMARK", "off");
            None
        }
    };
    let sampler = recording.as_ref().and_then(|recording| Sampling::prepare(options, &recording.note));
    let mut program = match supervise::start(&mut command) {
        Ok(program) => program,
        Err(error) => {
            if let Some(recording) = recording {
                recording.withdraw();
            }
            return Ok(not_started(argv[0].as_ref(), &error));
        }
    };
    let pid = program.pid();
    let sampler = sampler.and_then(|sampler| sampler.start(pid));
    let status = program.wait();
    if let Some(recording) = &mut recording {
        recording.end(status);
    }
    program.release_signals();
    if let Some(sampler) = sampler {
        sampler.finish();
    }

    let trace = recording.and_then(|recording| recording.note.claim_summary(options.is_private));
    if let Some(folder) = &trace {
        out_of_memory::end_with(status, &no_output("output", "out of memory", folder));
    }
    Ok(LaunchOutcome { trace, pid, status })
}

/// What a launch itself puts into the trace folder.
struct PreparedRecording {
    note: RunNote,
    guest_file: Option<GuestFile>,
}

impl PreparedRecording {
    /// If it succeeds, `command` has the variables that make it record.
    fn new(options: &LaunchOptions, argv: &[OsString], command: &mut Command) -> Result<Self> {
        let collector = sys::unpack_collector()?;
        let folder = folder::create(options, argv[0].as_ref(), run_note::holds_another_run)?;
        let note = RunNote::begin(&folder, argv)?;
        let mut variables = environment::variables(options, &folder, collector.as_deref());
        let mut guest_file = None;
        if note.has_room() && GuestFile::is_wanted() {
            // If this fails, a process that needed the file says so itself.
            if let Ok((file, variable)) = GuestFile::create(note.path(GUESTS_EXTENSION), options.keep_last) {
                guest_file = Some(file);
                variables.push(variable);
            }
        }
        for variable in &variables {
            variable.apply(command);
        }
        Ok(Self { note, guest_file })
    }

    /// Takes it all back, since the program did not start.
    fn withdraw(self) {
        if let Some(file) = self.guest_file {
            file.remove_if_unused();
        }
        self.note.withdraw();
    }

    fn end(&mut self, status: ExitStatus) {
        if let Some(file) = self.guest_file.take() {
            file.remove_if_unused();
        }
        self.note.end(supervise::ending(status));
    }
}

fn no_output(what: &str, why: impl Display, folder: &Path) -> String {
    format!("no {what}: {why}; `rangemark report` can read the trace in {}", folder.display())
}

/// The statuses are those that a shell gives.
fn not_started(program: &Path, error: &io::Error) -> LaunchOutcome {
    let is_missing = error.kind() == io::ErrorKind::NotFound;
    let hint = if !is_missing || !program.is_file() {
        ""
    } else if program.components().count() == 1 {
        "; for a program in this folder, put ./ before its name"
    } else {
        "; the file is there, so its interpreter is missing"
    };
    say(format_args!("error: cannot run {}: {error}{hint}", program.display()));
    let code = if is_missing { 127 } else { 126 };
    LaunchOutcome { trace: None, pid: 0, status: supervise::status_of_code(code) }
}
