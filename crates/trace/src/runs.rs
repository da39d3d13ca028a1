//! The notes that `rangemark record` leaves in a trace folder: what it ran, and when and how that ended.
//!
//! A note is a text file of `key=value` lines. Its name ends in `.running` until the program ends, then in `.run`.

use std::fmt::{self, Display};
use std::fs;
use std::path::Path;

use rangemark_format::text::number;

use crate::text::units;

/// The extension of a note whose program has ended.
pub const ENDED: &str = "run";
/// The extension of a note whose program is running, or whose launcher was killed.
pub const RUNNING: &str = "running";
const MAX_NOTE_BYTES: u64 = 1 << 24;

/// One program that `rangemark record` started.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RecordedRun {
    /// The command, quoted for a shell, on one line.
    pub command: String,
    pub host: String,
    /// Its rank, if `record` ran inside a parallel launcher.
    pub rank: Option<u32>,
    /// When it started, in nanoseconds since 1970.
    pub started_unix_ns: u64,
    /// How long it ran, once it has ended.
    pub duration_ns: Option<u64>,
    pub ending: RunEnding,
}

/// How a program ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum RunEnding {
    /// The signal killed it that has this number on Linux.
    Signal(i32),
    /// It is still running, or its launcher was killed with it.
    #[default]
    Unknown,
    /// It exited with this code.
    Exit(i32),
}

impl RecordedRun {
    /// `None` if the file is not a readable note.
    pub(crate) fn read(path: &Path) -> Option<Self> {
        let extension = path.extension()?;
        if extension != ENDED && extension != RUNNING {
            return None;
        }
        let metadata = path.symlink_metadata().ok()?;
        if !metadata.is_file() || metadata.len() >= MAX_NOTE_BYTES {
            return None;
        }
        Self::parse(&fs::read_to_string(path).ok()?)
    }

    fn parse(text: &str) -> Option<Self> {
        let number = |key| number(field(text, key)?.as_bytes());
        let ending = match (number("signal"), number("exit")) {
            (Some(signal), _) => RunEnding::Signal(signal as i32),
            (None, Some(code)) => RunEnding::Exit(code as i32),
            (None, None) => RunEnding::Unknown,
        };
        Some(Self {
            command: field(text, "command")?.into(),
            host: field(text, "host")?.into(),
            rank: number("rank").map(|rank| rank as u32),
            started_unix_ns: number("started_unix_ns")?,
            duration_ns: number("duration_ns"),
            ending,
        })
    }

    /// The text of its note. Only the command compiles this.
    #[inline]
    pub fn note(&self) -> String {
        let Self { command, host, started_unix_ns, .. } = self;
        let mut text = format!("command={command}\nhost={host}\nstarted_unix_ns={started_unix_ns}\n");
        if let Some(rank) = self.rank {
            text += &format!("rank={rank}\n");
        }
        if let Some(ns) = self.duration_ns {
            text += &format!("duration_ns={ns}\n");
        }
        match self.ending {
            RunEnding::Signal(signal) => text + &format!("signal={signal}\n"),
            RunEnding::Exit(code) => text + &format!("exit={}\n", code as u32),
            RunEnding::Unknown => text,
        }
    }

    /// How and when it ended, in words.
    pub fn outcome(&self) -> String {
        match self.duration_ns {
            Some(ns) => format!("{} after {}", self.ending, units::duration(ns as f64)),
            None => format!("{}", self.ending),
        }
    }
}

fn field<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix("="))
}

impl Display for RunEnding {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        // Linux's numbers, from 1.
        const SIGNALS: [&str; 31] = [
            "HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2",
            "PIPE", "ALRM", "TERM", "STKFLT", "CHLD", "CONT", "STOP", "TSTP", "TTIN", "TTOU", "URG", "XCPU",
            "XFSZ", "VTALRM", "PROF", "WINCH", "IO", "PWR", "SYS",
        ];
        match *self {
            // Those of a crash on Windows, which are known by this form.
            Self::Exit(code @ ..0) => write!(out, "exited with status {code:#010X}"),
            Self::Exit(code) => write!(out, "exited with status {code}"),
            Self::Unknown => write!(out, "is still running, or was killed along with `rangemark record`"),
            Self::Signal(signal) => match SIGNALS.get((signal as usize).wrapping_sub(1)) {
                Some(name) => write!(out, "was cut short by SIG{name}"),
                None => write!(out, "was cut short by signal {signal}"),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_note_reads_back() {
        for ending in [RunEnding::Unknown, RunEnding::Exit(0), RunEnding::Exit(-1), RunEnding::Signal(9)] {
            let (command, host) = ("env exit=3 ./solve".into(), "node1".into());
            let run = RecordedRun {
                command,
                host,
                rank: Some(3),
                started_unix_ns: 5,
                duration_ns: Some(7),
                ending,
            };
            assert_eq!(RecordedRun::parse(&run.note()), Some(run));
        }
        assert_eq!(RecordedRun::parse("#!/bin/sh\n"), None);
        assert_eq!(RunEnding::Signal(24).to_string(), "was cut short by SIGXCPU");
        assert_eq!(RunEnding::Exit(0xC000_0005_u32 as i32).to_string(), "exited with status 0xC0000005");
    }
}
