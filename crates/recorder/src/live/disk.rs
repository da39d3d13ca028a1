//! The floor: the part of a disk that is left for the program.

use std::ffi::CStr;

use super::sys::Space;

/// More than a process needs to start recording.
const START_BYTES: u64 = 32 << 10;

/// Bytes above the floor. A file system that gives no figures has no floor; a write will tell when it is full.
pub fn spare_bytes(space: Space) -> u64 {
    if space.bytes == 0 {
        return u64::MAX;
    }
    space.free_bytes.saturating_sub((space.bytes / 20).min(256 << 20))
}

/// Whether another process may create its files in `folder`.
pub fn has_room_in(folder: &CStr) -> bool {
    let space = Space::of_folder(folder);
    let has_inodes = space.files == 0 || space.free_files > (space.files / 20).min(4096);
    has_inodes && spare_bytes(space) >= START_BYTES
}
