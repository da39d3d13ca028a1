//! Why a trace cannot be read.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use rangemark_format::header::VERSION;

/// A file or folder, and what is wrong with it.
#[derive(Debug)]
pub struct Error {
    pub path: PathBuf,
    pub problem: Problem,
}

impl Error {
    pub(crate) fn io(path: &Path, error: io::Error) -> Self {
        Self { path: path.into(), problem: Problem::Io(error) }
    }
}

#[derive(Debug)]
pub enum Problem {
    Io(io::Error),
    /// The file does not start as a trace does.
    NotATrace,
    /// The file has this later format version.
    Newer(u32),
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
