//! The page that all recorders in a process share.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::folder::Path;
use super::sys::{self, Error, Owned, Page, Shield};
use crate::format::control::{BYTES_USED, CLAIMS, EXTENSION, MAGIC, PAUSED, RUNNING, SIZE, STATE};

/// A job that only one recorder in a process does. The numbers are shared between versions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claim {
    /// Saying where the trace is.
    Greeting = 0,
    /// Saying that recording stopped.
    Warning = 1,
    /// Printing the summary at exit.
    Summary = 2,
    /// Writing the Perfetto file at exit.
    Perfetto = 3,
    /// Tracing Level Zero.
    DeviceTracer = 4,
}

/// No field guards other memory, so every access is relaxed.
#[derive(Clone, Copy)]
pub struct Control(Page);

impl Control {
    /// Maps the page of the process with this key, creating it if this recorder is the first.
    pub fn open(folder: &mut Path, process: u64, paused: bool, shield: &Shield) -> sys::Result<Self> {
        let length = folder.as_bytes().len();
        folder.print(format_args!("/.{process:016x}.{EXTENSION}"));
        let file = Owned::open(folder.as_c_str(), libc::O_RDWR | libc::O_CREAT);
        folder.truncate(length);
        let page = match file.and_then(|file| map(&file, shield)) {
            Err(error) if error.is_passing() => return Err(error),
            // The trace file is about to meet the same trouble, and will name it.
            Err(_) => Page::private()?,
            Ok(page) => page,
        };
        let _ = page.long(0).compare_exchange(0, MAGIC, Relaxed, Relaxed);
        let _ = page.word(STATE).compare_exchange(0, if paused { PAUSED } else { RUNNING }, Relaxed, Relaxed);
        Ok(Self(page))
    }

    pub fn state(self) -> &'static AtomicU32 {
        self.0.word(STATE)
    }

    pub fn is_paused(self) -> bool {
        self.state().load(Relaxed) == PAUSED
    }

    pub fn set_paused(self, paused: bool) {
        self.state().store(if paused { PAUSED } else { RUNNING }, Relaxed);
    }

    pub fn claim(self, claim: Claim) -> bool {
        let bit = 1 << claim as u32;
        self.0.word(CLAIMS).fetch_or(bit, Relaxed) & bit == 0
    }

    /// Counts `bytes` against the process's size limit, if they fit.
    pub fn charge(self, bytes: u64, limit: u64) -> bool {
        let add = |used: u64| used.checked_add(bytes).filter(|&total| total <= limit);
        self.0.long(BYTES_USED).fetch_update(Relaxed, Relaxed, add).is_ok()
    }
}

fn map(file: &Owned, shield: &Shield) -> sys::Result<Page> {
    let status = file.status()?;
    let is_fresh_or_ours = status.st_size == 0 || status.st_size == SIZE as i64;
    if status.st_mode & libc::S_IFMT != libc::S_IFREG || status.st_nlink != 1 || !is_fresh_or_ours {
        return Err(Error { call: "open", errno: libc::EEXIST });
    }
    // Only the unused last byte is written, since another recorder may be using the page already.
    file.write_at([&[0], &[]], SIZE as u64 - 1, shield)?;
    Page::map(**file)
}
