//! The notes that `rangemark record` leaves in a trace folder: what it ran, and when and how that ended.
//!
//! A note is a text file of `key=value` lines. Its name ends in `.running` until the program ends, then in `.run`.

use std::fmt::{self, Display};
use std::fs;
use std::path::Path;

use crate::order::Order;
use crate::text::units;

/// The extension of a note whose program has ended.
pub const ENDED: &str = "run";
/// The extension of a note whose program is running, or whose launcher was killed.
pub const RUNNING: &str = "running";

/// One program that `rangemark record` started.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Run {
    /// The command, quoted for a shell, on one line.
    pub command: String,
    /// The host that it ran on.
    pub host: String,
    /// Its rank, if `record` ran inside a parallel launcher.
    pub rank: Option<u32>,
    /// When it started, in nanoseconds since 1970.
    pub started_unix_ns: u64,
    /// How long it ran, once it has ended.
    pub duration_ns: Option<u64>,
    /// How it ended.
    pub ending: Ending,
}

/// How a program ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ending {
    /// This signal killed it.
    Signal(i32),
    /// It is still running, or its launcher was killed with it.
    #[default]
    Unknown,
    /// It exited with this code.
    Exit(i32),
}

impl Run {
    /// The readable notes in a folder, oldest first.
    pub fn read_all(folder: &Path) -> Vec<Self> {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let is_note = |entry: &fs::DirEntry| {
            entry.path().extension().is_some_and(|extension| extension == ENDED || extension == RUNNING)
                && entry.metadata().is_ok_and(|file| file.is_file() && file.len() < 1 << 24)
        };
        let texts = entries.filter(is_note).filter_map(|entry| fs::read_to_string(entry.path()).ok());
        let mut runs: Vec<_> = texts.filter_map(|text| Self::parse(&text)).collect();
        runs.order_by_key(|run| run.started_unix_ns);
        runs
    }

    fn parse(text: &str) -> Option<Self> {
        let field = |key| text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('='));
        let code = |key| field(key)?.parse().ok();
        Some(Self {
            command: field("command")?.into(),
            host: field("host")?.into(),
            rank: field("rank").and_then(|rank| rank.parse().ok()),
            started_unix_ns: field("started_unix_ns")?.parse().ok()?,
            duration_ns: field("duration_ns").and_then(|ns| ns.parse().ok()),
            ending: code("signal").map(Ending::Signal).or(code("exit").map(Ending::Exit)).unwrap_or_default(),
        })
    }

    /// The text of its note.
    pub fn note(&self) -> String {
        let mut text = format!(
            "command={}\nhost={}\nstarted_unix_ns={}\n",
            self.command, self.host, self.started_unix_ns
        );
        text.extend(self.rank.map(|rank| format!("rank={rank}\n")));
        text.extend(self.duration_ns.map(|ns| format!("duration_ns={ns}\n")));
        match self.ending {
            Ending::Signal(signal) => text + &format!("signal={signal}\n"),
            Ending::Exit(code) => text + &format!("exit={code}\n"),
            Ending::Unknown => text,
        }
    }

    /// How and when it ended, in words.
    pub fn outcome(&self) -> String {
        let after = self.duration_ns.map(|ns| format!(" after {}", units::duration(ns as f64)));
        format!("{}{}", self.ending, after.unwrap_or_default())
    }
}

impl Display for Ending {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        // Linux's numbers, from 1.
        const SIGNALS: &str = "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM \
                               STKFLT CHLD CONT STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS";
        match *self {
            Self::Exit(code) => write!(out, "exited with status {code}"),
            Self::Unknown => write!(out, "is still running, or was killed along with `rangemark record`"),
            Self::Signal(signal) => match SIGNALS.split(' ').nth((signal as usize).wrapping_sub(1)) {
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
        for ending in [Ending::Unknown, Ending::Exit(0), Ending::Signal(9)] {
            let (command, host) = ("env exit=3 ./solve".into(), "node1".into());
            let run = Run { command, host, rank: Some(3), started_unix_ns: 5, duration_ns: Some(7), ending };
            assert_eq!(Run::parse(&run.note()), Some(run));
        }
        assert_eq!(Run::parse("#!/bin/sh\n"), None);
        assert_eq!(Ending::Signal(24).to_string(), "was cut short by SIGXCPU");
    }
}
