//! Whether a file's writer is alive.
//!
//! A recorder holds a lock for as long as it lives. A lock that is seen proves life. One that is not seen proves
//! nothing except on the writer's host, since some cluster file systems keep each node's locks to that node.

use std::time::{Duration, SystemTime};

use rangemark_format::header::Anchor;

use crate::model::Ending;
use crate::sys;

/// A writer on another host that has been silent for this long is not expected to write while it is being read.
const SILENCE: Duration = Duration::from_secs(600);

/// How a process stands that has not run its exit handlers. `is_locked` is `None` if the file system has no locks.
pub(super) fn ending(is_locked: Option<bool>, host: &[u8], anchors: &[Anchor]) -> Ending {
    match is_locked {
        Some(true) => Ending::Running,
        Some(false) if sys::host_name() == host => Ending::CutShort,
        _ => {
            let mut newest = Duration::ZERO;
            for anchor in anchors {
                newest = newest.max(Duration::from_nanos(anchor.real_ns));
            }
            let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
            Ending::Unknown { is_recent: now.saturating_sub(newest) < SILENCE }
        }
    }
}
