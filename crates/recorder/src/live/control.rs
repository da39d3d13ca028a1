//! The page that all recorders in a process share.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::folder::Path;
use super::sys::{self, BlockedSignals, Page};
use crate::format::control::{BYTES_USED, CLAIMS, EXTENSION, MAGIC, PAUSED, RUNNING, STATE};

/// A job that only one recorder in a process does. The numbers are shared between versions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claim {
    /// Saying where the trace is.
    Greeting = 0,
    /// Saying that recording stopped.
    Warning = 1,
    /// Printing the summary at exit, for a recorder that reads only format 1.
    SummaryOfFormat1 = 2,
    /// Writing the Perfetto file at exit, likewise.
    PerfettoOfFormat1 = 3,
    /// Tracing Level Zero.
    DeviceTracer = 4,
    /// Saying that a forked child cannot record. The children claim this on their parent's page.
    ChildWarning = 5,
    /// Printing the summary at exit.
    Summary = 6,
    /// Writing the Perfetto file at exit.
    Perfetto = 7,
}

/// No field guards other memory, so every access is relaxed.
#[derive(Clone, Copy)]
pub struct Control(Page);

impl Control {
    /// Maps the page of the process with this key, creating it if this recorder is the first.
    pub fn open(folder: &mut Path, process: u64, paused: bool, shield: &BlockedSignals) -> sys::Result<Self> {
        let length = folder.as_bytes().len();
        folder.print(format_args!("/.{process:016x}.{EXTENSION}"));
        let shared = Page::open_shared(folder.as_c_str(), shield);
        folder.truncate(length);
        let page = match shared {
            Err(error) if error.is_passing() => return Err(error),
            // The trace file is about to meet the same trouble, and will name it.
            Err(_) => Page::private()?,
            Ok(page) => page,
        };
        Ok(Self::on(page, paused))
    }

    /// Uses a page that is zeros, or that another recorder is using.
    pub fn on(page: Page, paused: bool) -> Self {
        let _ = page.long(0).compare_exchange(0, MAGIC, Relaxed, Relaxed);
        let _ = page.word(STATE).compare_exchange(0, if paused { PAUSED } else { RUNNING }, Relaxed, Relaxed);
        Self(page)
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
