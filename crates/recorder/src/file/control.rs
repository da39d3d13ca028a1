//! The [control page](rangemark_format::control), which all recorders in a process share, whatever their version.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rangemark_format::control::{BYTES_USED, CHANGES, CLAIMS, MAGIC, PAUSED, RUNNING, STATE, StateChange};

use super::page::SharedPage;
use crate::folder::{self, PathText};
use crate::sync::add_within;
use crate::sys::{self, BlockedSignals, OsResult};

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
    /// Tracing CUDA.
    CudaTracer = 8,
}

/// No field guards other memory, so every access is relaxed.
#[derive(Clone, Copy)]
pub(crate) struct ControlPage(SharedPage);

impl ControlPage {
    /// Maps the page of the process with this key. The first recorder creates it, and decides whether it starts paused.
    pub fn open(
        folder: &mut PathText,
        process_key: u64,
        is_paused: bool,
        signals: &BlockedSignals,
    ) -> OsResult<Self> {
        let folder_length = folder.as_bytes().len();
        folder::push_control_page_name(process_key, folder);
        let opened = SharedPage::open(folder.as_c_str(), signals);
        if opened.is_ok() {
            sys::publish_control_page(folder.as_c_str());
        }
        folder.truncate(folder_length);
        let page = match opened {
            Ok(page) => page,
            Err(error) if error.is_transient() => return Err(error),
            // The trace file is about to meet the same trouble, and will name it.
            Err(_) => SharedPage::unshared()?,
        };
        Ok(Self::new(page, is_paused))
    }

    /// Uses a page that is zeros, or that another recorder is using.
    pub(super) fn new(page: SharedPage, is_paused: bool) -> Self {
        let state = if is_paused { PAUSED } else { RUNNING };
        let _ = page.long(0).compare_exchange(0, MAGIC, Relaxed, Relaxed);
        if page.word(STATE).compare_exchange(0, state, Relaxed, Relaxed).is_ok() && is_paused {
            Self(page).note_change(true);
        }
        Self(page)
    }

    /// The word that is [`PAUSED`] or [`RUNNING`]. `rangemark pause` changes it from outside.
    pub fn state(self) -> &'static AtomicU32 {
        self.0.word(STATE)
    }

    pub fn is_paused(self) -> bool {
        self.state().load(Relaxed) == PAUSED
    }

    pub fn set_paused(self, is_paused: bool) {
        let state = if is_paused { PAUSED } else { RUNNING };
        if self.state().swap(state, Relaxed) != state {
            self.note_change(is_paused);
        }
    }

    fn note_change(self, is_paused: bool) {
        let change = StateChange { boot_ns: sys::boot_ns(), is_paused };
        let number = self.0.long(CHANGES).fetch_add(1, Relaxed);
        self.0.long(StateChange::offset(number)).store(change.encode(), Relaxed);
    }

    /// True for the first caller only.
    pub fn claim(self, claim: Claim) -> bool {
        let bit = 1 << claim as u32;
        self.0.word(CLAIMS).fetch_or(bit, Relaxed) & bit == 0
    }

    pub fn is_claimed(self, claim: Claim) -> bool {
        self.0.word(CLAIMS).load(Relaxed) & 1 << claim as u32 != 0
    }

    /// Counts `bytes` against the process's size limit. False if they do not fit.
    pub(super) fn charge(self, bytes: u64, limit: u64) -> bool {
        add_within(self.0.long(BYTES_USED), bytes, limit).is_some()
    }
}
