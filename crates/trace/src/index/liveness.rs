//! Whether a file's writer is alive.
//!
//! A recorder holds a lock for as long as it lives. A lock that is seen proves life. One that is not seen proves
//! nothing except on the writer's host, since some cluster file systems keep each node's locks to that node.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::os::fd::AsRawFd;
use std::time::{Duration, SystemTime};
use std::{fs, io};

use rangemark_format::header::Anchor;

use crate::model::Ending;

/// A writer on another host that has been silent for this long is not expected to write while it is being read.
const SILENCE: Duration = Duration::from_secs(600);

/// How a process stands that has not run its exit handlers. `is_locked` is `None` if the file system has no locks.
pub(super) fn ending(is_locked: Option<bool>, host: &[u8], anchors: &[Anchor]) -> Ending {
    match is_locked {
        Some(true) => Ending::Running,
        Some(false) if is_this_host(host) => Ending::CutShort,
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

fn is_this_host(host: &[u8]) -> bool {
    let mut name = [0_u8; 256];
    // SAFETY: the call writes at most `name.len()` bytes.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len()) };
    CStr::from_bytes_until_nul(&name).is_ok_and(|name| name.to_bytes() == host)
}

/// Whether the file's own process holds its lock.
pub(super) fn is_locked(file: &fs::File) -> Option<bool> {
    // SAFETY: the descriptor is open, and no memory is involved. Closing the file undoes the lock.
    if unsafe { libc::flock(file.as_raw_fd(), libc::LOCK_SH | libc::LOCK_NB) } == 0 {
        return Some(false);
    }
    if io::Error::last_os_error().raw_os_error() == Some(libc::EWOULDBLOCK) { Some(true) } else { None }
}

/// Whether any of `count` guests, from number `first` on, holds its lock.
pub(super) fn is_locked_by_guest(file: &fs::File, first: u32, count: u32) -> Option<bool> {
    // SAFETY: `flock` has only integer fields, for which zero is a value.
    let mut lock: libc::flock = unsafe { std::mem::zeroed() };
    lock.l_type = libc::F_RDLCK as _;
    lock.l_start = first as _;
    lock.l_len = count as _;
    // SAFETY: the descriptor is open, and the call writes only to the live lock.
    if unsafe { libc::fcntl(file.as_raw_fd(), libc::F_GETLK, &raw mut lock) } != 0 {
        return None;
    }
    Some(lock.l_type != libc::F_UNLCK as libc::c_short)
}
