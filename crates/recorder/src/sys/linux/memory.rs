//! Mapping memory.

use std::ffi::c_int;
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::AtomicU64;

use super::auxiliary::auxiliary;
use super::errno::{last_error, syscall};
use crate::sys::types::{OsError, OsErrorKind, OsResult};

pub(crate) fn page_size() -> usize {
    auxiliary(libc::AT_PAGESZ).max(4096)
}

/// Zeros to write to files. They are as many as the largest buffer has, since each write may be a trip over the
/// network.
pub(crate) fn zeros() -> &'static [u8] {
    // Atomics, so that this lies in zeroed memory and not in the executable.
    static ZEROS: [AtomicU64; 32 << 10] = [const { AtomicU64::new(0) }; 32 << 10];
    // SAFETY: the slice covers exactly the static, which nothing ever writes to.
    unsafe { std::slice::from_raw_parts(ZEROS.as_ptr().cast::<u8>(), size_of_val(&ZEROS)) }
}

/// Readable and writable memory that starts on a page. It is unmapped when dropped, unless it is leaked.
pub(crate) struct Mapping {
    start: NonNull<u8>,
    size: usize,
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

    pub(super) fn new(size: usize, flags: c_int, fd: c_int, offset: u64) -> OsResult<Self> {
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: the kernel chooses the address, so no memory in use is replaced.
        let address = unsafe { libc::mmap(null_mut(), size, protection, flags, fd, offset as libc::off_t) };
        if address == libc::MAP_FAILED {
            return Err(last_error("mmap"));
        }
        match NonNull::new(address.cast()) {
            Some(start) => Ok(Self { start, size }),
            None => Err(OsError::new("mmap", OsErrorKind::OutOfMemory)),
        }
    }

    pub(super) fn advise(&self, advice: c_int) {
        // SAFETY: the range is this mapping, to which nothing refers yet.
        unsafe { syscall!(SYS_madvise, self.start.as_ptr(), self.size, advice) };
    }

    pub fn start(&self) -> NonNull<u8> {
        self.start
    }

    /// Keeps the memory mapped for good.
    pub fn leak(self) -> NonNull<u8> {
        let start = self.start;
        std::mem::forget(self);
        start
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is this mapping, and whoever hands out references into one leaks it.
        unsafe { libc::munmap(self.start.as_ptr().cast(), self.size) };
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
