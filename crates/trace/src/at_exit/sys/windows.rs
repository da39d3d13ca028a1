//! The work at exit on Windows, which has no fork and starts no thread once a process is ending. So it is done in the
//! program itself, by the thread that exits.

use std::fmt;
use std::path::Path;
use std::ptr::null;

use rangemark_recorder::{KeepErrno, log};
use windows_sys::Win32::System::Memory::{
    MEM_COMMIT, MEM_RELEASE, MEM_RESERVE, PAGE_READWRITE, VirtualAlloc, VirtualFree,
};

/// A failed allocation would abort the program. So the work begins only if this much can be had.
const NEEDED_MIB: usize = 128;

pub(crate) struct OutOfMemory;

impl OutOfMemory {
    pub fn remove_partial_file(&self, _own: &Path) {}
}

impl fmt::Display for OutOfMemory {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "out of memory (work at exit needs {NEEDED_MIB} MiB to be free)")
    }
}

pub(crate) fn on_safe_thread(work: fn()) -> Result<(), OutOfMemory> {
    let _errno = KeepErrno::new();
    work();
    Ok(())
}

pub(crate) fn run_apart(work: &dyn Fn()) -> Result<(), OutOfMemory> {
    // SAFETY: the system chooses the address, so no memory in use is replaced.
    let probe = unsafe { VirtualAlloc(null(), NEEDED_MIB << 20, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE) };
    if probe.is_null() {
        return Err(OutOfMemory);
    }
    // SAFETY: it is the allocation above, to which nothing refers.
    unsafe { VirtualFree(probe, 0, MEM_RELEASE) };
    work();
    Ok(())
}

pub(crate) fn allow_time_for(_bytes: u64) {}

/// Stderr is the program's, so it stays open.
pub(crate) struct ClosedStderr;

impl ClosedStderr {
    pub fn new() -> Self {
        Self
    }
}

impl Drop for ClosedStderr {
    fn drop(&mut self) {}
}

/// Not through Rust's `stderr`, whose lock a killed thread may hold.
pub(crate) fn print(text: &str) {
    log::write(text.as_bytes());
}
