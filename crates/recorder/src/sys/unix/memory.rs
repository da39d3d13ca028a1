//! Mapping memory.

use std::ffi::c_int;
use std::ptr::{NonNull, null_mut};

use super::errno::last_error;
use crate::sys::types::{OsError, OsErrorKind, OsResult};

/// Readable and writable memory that starts on a page. It is unmapped when dropped, unless it is leaked.
pub(crate) struct Mapping {
    start: NonNull<u8>,
    pub(in crate::sys) size: usize,
}

impl Mapping {
    pub(in crate::sys) fn new(size: usize, flags: c_int, fd: c_int, offset: u64) -> OsResult<Self> {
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
