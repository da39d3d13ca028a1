//! Small questions to the system that several subcommands ask.

use std::ffi::{CString, NulError};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rangemark_format::is_trace_file;
use rangemark_format::text::Lossy;

use crate::messages::UsageError;
use crate::sys;

/// Refuses `what` on the other systems.
pub fn only_on_linux(what: &str) -> Result<(), UsageError> {
    if sys::IS_LINUX { Ok(()) } else { Err(UsageError::new(format_args!("{what} is only for Linux"))) }
}

/// A path as the recorder takes it.
pub fn c_path(path: &Path) -> Result<CString, NulError> {
    CString::new(path.as_os_str().as_encoded_bytes())
}

pub fn host_name() -> String {
    Lossy(&rangemark_trace::sys::host_name()).into()
}

/// Nanoseconds since 1970.
pub fn unix_ns() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64
}

/// What is in the folder, or nothing if it cannot be read.
pub fn folder_entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Whether the folder has trace files in it.
pub fn holds_trace(folder: &Path) -> bool {
    folder_entries(folder).any(|file| is_trace_file(&file))
}

pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    let extension = path.extension().unwrap_or_default();
    extensions.iter().any(|wanted| extension == *wanted)
}
