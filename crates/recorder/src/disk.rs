//! How much of a disk the recorder may use. It leaves the program 5% or 256 MiB, whichever is less.

use std::ffi::CStr;

use crate::sys::{self, DiskSpace};

const MAX_RESERVED_BYTES: u64 = 256 << 20;
const MAX_RESERVED_INODES: u64 = 4096;
/// More than a process needs to start recording.
const START_BYTES: u64 = 32 << 10;

/// The bytes that may still be written. A file system that gives no figures has no limit; a write will tell when it
/// is full.
pub(crate) fn usable_bytes(space: DiskSpace) -> u64 {
    if space.bytes == 0 {
        return u64::MAX;
    }
    space.free_bytes.saturating_sub(MAX_RESERVED_BYTES.min(space.bytes / 20))
}

/// Whether another process may create its files in `folder`.
pub fn has_room_in(folder: &CStr) -> bool {
    let space = sys::disk_space(folder);
    let has_inodes = space.inodes == 0 || space.free_inodes > MAX_RESERVED_INODES.min(space.inodes / 20);
    has_inodes && usable_bytes(space) >= START_BYTES
}

/// What the file system that has `folder` has left, the program's share included.
pub fn free_bytes_in(folder: &CStr) -> u64 {
    sys::disk_space(folder).free_bytes
}
