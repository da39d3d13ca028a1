//! The folder's [tally](rangemark_format::tally). Processes that have no file count their lost events in it, and use
//! it to give one warning between them.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rangemark_format::tally::{EVENTS, FILE_NAME, WARNED};

use super::page::SharedPage;
use crate::folder::PathText;
use crate::sys::{self, BlockedSignals, OpenFile, OpenMode};

/// A warning is repeated only after the folder's processes have had no such trouble for this long.
const QUIET_SECONDS: u64 = 60;

pub(crate) struct LossTally {
    /// Where to count lost events. `None` if the disk has no room even for this.
    pub events: Option<&'static AtomicU64>,
    /// Whether no other process has just met the same trouble.
    pub should_warn: bool,
}

impl LossTally {
    /// Opens or creates it. `None` if the folder takes no file at all.
    // The path is large, and stays out of the callers' frames.
    #[inline(never)]
    pub fn open(folder: &[u8], signals: &BlockedSignals) -> Option<Self> {
        let mut path = PathText::new();
        path.push(folder);
        path.push(b"/");
        path.push(FILE_NAME.as_bytes());
        if path.is_cut() {
            return None;
        }
        let path = path.as_c_str();
        let is_first = OpenFile::open(path, OpenMode::CreateNew).is_ok();
        let Ok(page) = SharedPage::open(path, signals) else {
            return match sys::link_status(path) {
                // Left empty, it still tells readers that something is missing.
                Ok(status) if status.size == 0 => Some(Self { events: None, should_warn: is_first }),
                _ => None,
            };
        };
        let now = sys::real_ns() / 1_000_000_000;
        let last_trouble = page.long(WARNED).swap(now, Relaxed);
        Some(Self {
            events: Some(page.long(EVENTS)),
            should_warn: now.abs_diff(last_trouble) > QUIET_SECONDS,
        })
    }
}
