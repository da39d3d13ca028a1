//! Why a trace cannot be read.

use std::path::PathBuf;
use std::{fmt, io};

use rangemark_format::header::VERSION;

/// A file or folder, and what is wrong with it.
#[derive(Debug)]
pub struct Error {
    /// The file or folder.
    pub path: PathBuf,
    /// The cause.
    pub problem: Problem,
}

/// What can be wrong.
#[derive(Debug)]
pub enum Problem {
    /// The system refused.
    Io(io::Error),
    /// The file does not start as a trace does.
    NotATrace,
    /// The file has this later format version.
    Newer(u32),
    /// The folder has no trace files.
    NoTraceFiles,
}

impl From<io::Error> for Problem {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: ", self.path.display())?;
        match &self.problem {
            Problem::Io(error) => error.fmt(out),
            Problem::NotATrace => write!(out, "not a rangemark trace"),
            Problem::Newer(version) => {
                write!(
                    out,
                    "format version {version} is newer than this rangemark, which reads up to {VERSION}"
                )
            }
            Problem::NoTraceFiles => write!(out, "no trace files (*.rmk) in this folder"),
        }
    }
}

impl std::error::Error for Error {}
