//! A mapped page of a file, whose fields other threads and processes use at the same time.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU32, AtomicU64};

use crate::sys::{BlockedSignals, Fd, FileKind, Mapping, OpenFile, OpenMode, OsError, OsErrorKind, OsResult};

const SIZE: usize = 4096;

/// 4096 bytes that stay mapped for good. The format gives the offsets of the fields in them.
#[derive(Clone, Copy)]
pub(crate) struct SharedPage(&'static [AtomicU64; SIZE / 8]);

impl SharedPage {
    /// # Safety
    /// The 4096 bytes at `start` must be aligned for a `u64`, mapped for good, and used only through this type.
    pub unsafe fn at(start: NonNull<u8>) -> Self {
        // SAFETY: the bytes are aligned and never unmapped, and any value of them is valid as atomics.
        Self(unsafe { start.cast().as_ref() })
    }

    /// The first page of a file.
    pub fn of_file(fd: Fd) -> OsResult<Self> {
        let start = fd.map(0, SIZE)?.leak();
        // SAFETY: it is a new mapping of that size, which has just been leaked.
        Ok(unsafe { Self::at(start) })
    }

    /// A page of zeros that belongs to no file, to stand in where none can be had.
    pub fn unshared() -> OsResult<Self> {
        let start = Mapping::zeroed(SIZE)?.leak();
        // SAFETY: it is a new mapping of that size, which has just been leaked.
        Ok(unsafe { Self::at(start) })
    }

    /// A file of one page that any number of processes create and use. All zeros must be valid in it.
    pub fn open(path: &CStr, signals: &BlockedSignals) -> OsResult<Self> {
        let file = OpenFile::open(path, OpenMode::Create)?;
        let status = file.fd.status()?;
        // Anything else under this name is not ours, and must not be written to.
        let is_new_or_one_page = status.size == 0 || status.size == SIZE as u64;
        if status.kind != FileKind::Regular || status.links != 1 || !is_new_or_one_page {
            return Err(OsError::new("open", OsErrorKind::AlreadyExists));
        }
        if status.size == 0 {
            // Only the unused last byte is written, since another process may have come to use the page just now.
            file.fd.write_at(&[0], &[], SIZE as u64 - 1, signals)?;
        }
        Self::of_file(file.fd)
    }

    /// All the `u64` from this offset on.
    pub fn longs(self, offset: usize) -> &'static [AtomicU64] {
        &self.0[offset / 8..]
    }

    pub fn long(self, offset: usize) -> &'static AtomicU64 {
        &self.0[offset / 8]
    }

    /// No field may be used both as this and as a [`long`](Self::long).
    pub fn word(self, offset: usize) -> &'static AtomicU32 {
        let half = self.long(offset).as_ptr().cast::<u32>().wrapping_add(offset / 4 % 2);
        // SAFETY: either half of a live, aligned `AtomicU64` is a valid `AtomicU32`.
        unsafe { AtomicU32::from_ptr(half) }
    }
}
