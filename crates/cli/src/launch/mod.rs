//! Starting a program so that it is recorded.

pub mod environment;
pub mod folder;
mod guests;
pub mod libraries;
mod notes;
mod out_of_memory;
pub mod rocm;
pub mod shell;
mod supervise;

use std::ffi::OsString;
use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};

use anyhow::Result;
use rangemark_recorder::{Level, Settings, format, limits, settings};

use crate::say;
use environment::Variable;
use folder::Refusal;
use guests::GuestFile;
use notes::Note;

/// What to record, and where.
#[derive(clap::Args, Default)]
#[group(skip)]
pub struct Options {
    /// The trace folder; may hold %pid%, %rank%, %host%, %job%, %program% and %time% [default: a new one
    /// under rangemark-out]
    #[arg(short, long, value_name = "DIR")]
    pub output: Option<PathBuf>,
    /// Add to a folder that holds an earlier run
    #[arg(long)]
    pub append: bool,
    /// Also record Level Zero calls, kernels and copies
    #[arg(long)]
    pub level_zero: bool,
    /// Also record HIP and HSA calls, kernels and copies; needs ROCm 7 (not run on hardware)
    #[arg(long)]
    pub hip: bool,
    /// Start paused, until the program or `rangemark resume` resumes
    #[arg(long)]
    pub paused: bool,
    /// Record only what these globs match by name, domain or module; a leading - excludes
    #[arg(long, value_name = "GLOBS", allow_hyphen_values = true, value_parser = parse_filter)]
    pub filter: Option<String>,
    /// Keep only each process's newest events that fit this size, such as 100M
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    pub keep_last: Option<u64>,
    /// Stop recording a process at this size, and count the rest as lost [default: 8G]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    pub max_size: Option<u64>,
    /// No other rank writes to the folder, so there is none to wait for.
    #[arg(skip)]
    pub is_private: bool,
    /// Variables for the program, unless they are set.
    #[arg(skip)]
    pub default_variables: Vec<(&'static str, &'static str)>,
}

fn parse_size(text: &str) -> Result<u64, &'static str> {
    settings::size(text.as_bytes()).ok_or("expected a size such as 500M or 2G")
}

fn parse_filter(text: &str) -> Result<String, String> {
    let fits = text.len() < limits::PATH_BYTES;
    fits.then(|| text.into()).ok_or(format!("a filter must be under {} bytes", limits::PATH_BYTES))
}

/// How a launch ended.
pub struct Outcome {
    /// The trace, if the program was recorded and no other rank is going to sum it up.
    pub trace: Option<PathBuf>,
    /// The program's, or 0 if it did not start.
    pub pid: u32,
    status: ExitStatus,
}

impl Outcome {
    /// Has `summarise` read the trace, if there is one, in a child process: no crash or kill there can change
    /// how this process ends. If there is no summary, one line says why.
    pub fn summarise(&self, summarise: impl FnOnce(&Path) -> Result<()>) {
        let Some(folder) = &self.trace else { return };
        let ended = supervise::in_child(|| {
            out_of_memory::end_with(ExitStatus::default(), &no_output("summary", "out of memory", folder));
            summarise(folder).unwrap_or_else(|error| say(format_args!("no summary: {error:#}")));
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
pub fn launch(options: &Options, argv: &[OsString]) -> Result<Outcome> {
    let mut command = Command::new(&argv[0]);
    command.args(&argv[1..]);
    let note = match prepare(options, argv) {
        Ok((note, variables)) => {
            variables.iter().for_each(|variable| variable.apply(&mut command));
            Some(note)
        }
        Err(error) if error.is::<Refusal>() => return Err(error),
        Err(error) => {
            say(format_args!("{error:#}; running the program without recording"));
            command.env("RANGEMARK", "off");
            None
        }
    };
    let guest_file = note.as_ref().and_then(|note| invite_guests(note, options, &mut command));
    let running = match supervise::start(&mut command) {
        Ok(running) => running,
        Err(error) => {
            guest_file.into_iter().for_each(GuestFile::remove_if_unused);
            note.into_iter().for_each(Note::withdraw);
            return Ok(not_started(argv[0].as_ref(), &error));
        }
    };
    let (pid, status) = (running.pid(), running.wait());
    guest_file.into_iter().for_each(GuestFile::remove_if_unused);
    let ended = note.map(|note| note.end(status));
    running.release_signals();
    let trace = ended.and_then(|note| note.claim_summary(options.is_private));
    if let Some(folder) = &trace {
        out_of_memory::end_with(status, &no_output("output", "out of memory", folder));
    }
    Ok(Outcome { trace, pid, status })
}

fn prepare(options: &Options, argv: &[OsString]) -> Result<(Note, Vec<Variable>)> {
    let libraries = libraries::unpack()?;
    let folder = folder::create(options, argv[0].as_ref(), notes::holds_another_run)?;
    let note = Note::begin(&folder, argv)?;
    let variables = environment::variables(options, &folder, &libraries);
    Ok((note, variables))
}

/// If there is no such file, a process that needed it says so itself.
fn invite_guests(note: &Note, options: &Options, command: &mut Command) -> Option<GuestFile> {
    let path = (note.has_room() && GuestFile::is_wanted()).then(|| note.path(format::GUESTS_EXTENSION))?;
    let (file, variable) = GuestFile::create(path, options.keep_last).ok()?;
    variable.apply(command);
    Some(file)
}

fn no_output(what: &str, why: impl Display, folder: &Path) -> String {
    format!("no {what}: {why}; `rangemark report` can read the trace in {}", folder.display())
}

/// The statuses are those that a shell gives.
fn not_started(program: &Path, error: &io::Error) -> Outcome {
    use std::os::unix::process::ExitStatusExt;

    let missing = error.kind() == io::ErrorKind::NotFound;
    let hint = match (missing && program.is_file(), program.components().count()) {
        (true, 1) => "; for a program in this folder, put ./ before its name",
        (true, _) => "; the file is there, so its interpreter is missing",
        (false, _) => "",
    };
    say(format_args!("error: cannot run {}: {error}{hint}", program.display()));
    Outcome { trace: None, pid: 0, status: ExitStatus::from_raw(if missing { 127 } else { 126 } << 8) }
}

/// What this process's environment asks for, less any wrong value.
pub fn inherited_settings() -> Settings<'static> {
    Settings::DEFAULT.overlaid(rangemark_recorder::env, drop)
}

/// How much `RANGEMARK_LOG` wants said.
pub fn log_level() -> Level {
    inherited_settings().log
}

/// Says something that `RANGEMARK_LOG=quiet` silences.
fn warn(message: impl Display) {
    if log_level() > Level::Quiet {
        say(message);
    }
}
