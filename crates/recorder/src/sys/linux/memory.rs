//! Anonymous memory.

use std::ffi::c_int;
use std::ptr::NonNull;

use super::auxiliary::auxiliary;
use super::syscall::syscall;
use crate::sys::types::OsResult;
use crate::sys::unix::memory::Mapping;

pub(crate) fn page_size() -> usize {
    auxiliary(libc::AT_PAGESZ).max(4096)
}

impl Mapping {
    /// Fresh zeroed memory. Only the pages that are touched count against the process.
    pub fn zeroed(size: usize) -> OsResult<Self> {
        let mapping = Self::new(size, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE, -1, 0)?;
        mapping.advise(libc::MADV_NOHUGEPAGE);
        Ok(mapping)
    }

    /// Fresh zeroed memory that a forked child finds zeroed again, where the system can do that: from Linux 4.14.
    pub fn zeroed_in_children(size: usize) -> OsResult<Self> {
        let mapping = Self::zeroed(size)?;
        mapping.advise(libc::MADV_WIPEONFORK);
        Ok(mapping)
    }

    pub(super) fn advise(&self, advice: c_int) {
        // SAFETY: the range is this mapping, to which nothing refers yet.
        unsafe { syscall!(SYS_madvise, self.start().as_ptr(), self.size, advice) };
    }
}

/// Gives the pages of a range back to the system. They stay mapped, and read as zeros.
///
/// # Safety
/// The range must be a leaked [`Mapping::zeroed`], whose users expect it to turn to zeros.
pub(crate) unsafe fn discard(start: NonNull<u8>, size: usize) {
    // SAFETY: the range is private and anonymous, so it only turns to zeros, which its users expect.
    unsafe { syscall!(SYS_madvise, start.as_ptr(), size, libc::MADV_DONTNEED) };
}
