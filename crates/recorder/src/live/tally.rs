//! The folder's [tally](crate::format::tally): where processes count that have no file, and agree on one warning.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::clock;
use super::sys::{self, BlockedSignals, Owned, Page};
use crate::format::tally::{EVENTS, FILE_NAME, WARNED};
use crate::limits::PATH_BYTES;
use crate::text::Text;

/// A warning is repeated only after the folder's processes have had no such trouble for this long.
const QUIET_SECONDS: u64 = 60;

pub struct Tally {
    /// Where to count lost events. `None` if the disk has no room even for this.
    pub events: Option<&'static AtomicU64>,
    /// Whether no other process has just met the same trouble.
    pub should_warn: bool,
}

impl Tally {
    /// Opens or creates it. `None` if the folder takes no file at all.
    // The path is large, and stays out of the callers' frames.
    #[inline(never)]
    pub fn open(folder: &[u8], shield: &BlockedSignals) -> Option<Self> {
        let mut path = Text::<PATH_BYTES>::new();
        path.push(folder);
        path.print(format_args!("/{FILE_NAME}"));
        if path.is_cut() {
            return None;
        }
        let is_first = Owned::open(path.as_c_str(), libc::O_RDWR | libc::O_CREAT | libc::O_EXCL).is_ok();
        let Ok(page) = Page::open_shared(path.as_c_str(), shield) else {
            // Left empty, it still tells readers that something is missing.
            let is_empty = sys::status(path.as_c_str(), false).is_ok_and(|status| status.st_size == 0);
            return is_empty.then_some(Self { events: None, should_warn: is_first });
        };
        let now = (clock::boot_moment_ns() + clock::boot_ns()) / 1_000_000_000;
        let should_warn = now.abs_diff(page.long(WARNED).swap(now, Relaxed)) > QUIET_SECONDS;
        Some(Self { events: Some(page.long(EVENTS)), should_warn })
    }
}
