//! Why something could not be added to a trace.

use std::fmt;

use rangemark_format::Count;

use crate::sys::{OsError, OsErrorKind};

#[derive(Clone, Copy)]
pub(crate) enum WriteError {
    /// The process's files have reached this many bytes.
    SizeLimit(u64),
    DiskNearlyFull,
    Deleted,
    Os(OsError),
}

impl WriteError {
    /// Whether the same write may work later.
    pub fn is_transient(self) -> bool {
        matches!(self, Self::Os(error) if error.is_transient())
    }

    /// Whether the disk is full, so that the job's other processes will meet this too.
    pub fn is_full_disk(self) -> bool {
        matches!(
            self,
            Self::DiskNearlyFull
                | Self::Os(OsError { kind: OsErrorKind::NoSpace | OsErrorKind::QuotaExceeded, .. })
        )
    }

    /// The counter for the events that are lost to it.
    pub fn counter(self) -> Count {
        match self {
            Self::SizeLimit(_) => Count::LostSizeLimit,
            _ => Count::LostWriteFailed,
        }
    }
}

impl From<OsError> for WriteError {
    fn from(error: OsError) -> Self {
        Self::Os(error)
    }
}

impl fmt::Display for WriteError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SizeLimit(size) => {
                write!(out, "the size limit of {size} bytes was reached (RANGEMARK_MAX_SIZE)")
            }
            Self::DiskNearlyFull => out.write_str("the disk is nearly full"),
            Self::Deleted => out.write_str("the trace was deleted"),
            Self::Os(error) => error.fmt(out),
        }
    }
}
