//! The interface on Linux and macOS.

use std::ffi::{CStr, OsStr};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
/// Reading and writing at an offset. On Windows that moves the file's position, so use no other kind on the same file.
pub use std::os::unix::fs::FileExt as FileAt;
use std::{fs, io};

/// A path or a variable's value, as the recorder gives it.
pub fn os_str(bytes: &[u8]) -> &OsStr {
    OsStr::from_bytes(bytes)
}

/// What a recorder on this host puts into its file's header.
pub fn host_name() -> Vec<u8> {
    let mut name = [0_u8; 256];
    // SAFETY: the call writes at most `name.len()` bytes.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len()) };
    CStr::from_bytes_until_nul(&name).unwrap_or_default().to_bytes().into()
}

/// Whether the file's own process holds its lock. `None` if the file system has no locks.
pub(crate) fn is_locked(file: &fs::File) -> Option<bool> {
    // SAFETY: the descriptor is open, and no memory is involved. Closing the file undoes the lock.
    if unsafe { libc::flock(file.as_raw_fd(), libc::LOCK_SH | libc::LOCK_NB) } == 0 {
        return Some(false);
    }
    if io::Error::last_os_error().raw_os_error() == Some(libc::EWOULDBLOCK) { Some(true) } else { None }
}

/// Whether any of `count` guests, from number `first` on, holds its lock.
pub(crate) fn is_locked_by_guest(file: &fs::File, first: u32, count: u32) -> Option<bool> {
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

/// Where the hole at `offset` ends; or `offset`, if there is none or the system cannot tell.
#[cfg(feature = "follow")]
pub(crate) fn next_data(file: &fs::File, offset: u64) -> u64 {
    // SAFETY: the descriptor is open, and no memory is involved. Nothing uses the position that it moves.
    let data = unsafe { libc::lseek(file.as_raw_fd(), offset as libc::off_t, libc::SEEK_DATA) };
    u64::try_from(data).unwrap_or(offset)
}

/// The columns of the terminal that is stdout (1) or stderr (2), or 0.
pub(crate) fn terminal_width(stream: i32) -> usize {
    let mut size = libc::winsize { ws_row: 0, ws_col: 0, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: this request writes one `winsize`, or nothing if it fails.
    unsafe { libc::ioctl(stream, libc::TIOCGWINSZ, &mut size) };
    size.ws_col.into()
}

/// Whether that terminal obeys escape sequences, as far as the system knows.
pub(crate) fn terminal_takes_escapes(_stream: i32) -> bool {
    true
}
