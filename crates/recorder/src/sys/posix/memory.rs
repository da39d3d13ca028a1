//! Anonymous memory.

use std::ptr::NonNull;

use crate::sys::types::OsResult;
use crate::sys::unix::memory::Mapping;

const ANONYMOUS: libc::c_int = libc::MAP_PRIVATE | libc::MAP_ANON;

pub(crate) fn page_size() -> usize {
    // SAFETY: the call takes no pointer.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

impl Mapping {
    pub fn zeroed(size: usize) -> OsResult<Self> {
        Self::new(size, ANONYMOUS, -1, 0)
    }

    /// No system call does it, so it is left to the fork handler.
    pub fn zeroed_in_children(size: usize) -> OsResult<Self> {
        Self::zeroed(size)
    }
}

/// # Safety
/// The range must be a leaked [`Mapping::zeroed`], whose users expect it to turn to zeros.
pub(crate) unsafe fn discard(start: NonNull<u8>, size: usize) {
    let protection = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: fresh zeros replace the range in one step, which its users expect.
    unsafe { libc::mmap(start.as_ptr().cast(), size, protection, ANONYMOUS | libc::MAP_FIXED, -1, 0) };
}
