//! Mapped parts of the file, from which buffers and tables are cut.
//!
//! A process may have only some 65,000 mappings, so one for each buffer would cost the program its threads. Each
//! slab is at least a quarter of all before it: a gigabyte of buffers takes about fifty.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ptr::NonNull;

use super::error::WriteError;
use crate::sync::OnceFlag;
use crate::sys::{self, OsError, OsErrorKind};

/// `size` bytes of the file at `offset`, mapped for good at `start`.
#[derive(Clone, Copy)]
pub(super) struct Slab {
    pub start: NonNull<u8>,
    pub offset: u64,
    pub size: usize,
}

pub(super) struct SlabAllocator {
    /// It is never completed, so it lets in one thread at a time, with its signals blocked.
    lock: OnceFlag,
    /// What is left of the slab that has most left.
    unused: Cell<Option<Slab>>,
    mapped_bytes: Cell<usize>,
}

// SAFETY: the cells are used only by the thread that holds `lock`.
unsafe impl Sync for SlabAllocator {}

impl SlabAllocator {
    pub fn new() -> Self {
        Self { lock: OnceFlag::new(), unused: Cell::new(None), mapped_bytes: Cell::new(0) }
    }

    /// Gives `size` bytes to the caller alone. `map` makes a new slab of a whole number of pages.
    pub fn take(
        &self,
        size: usize,
        map: impl FnOnce(usize) -> Result<Slab, WriteError>,
    ) -> Result<Slab, WriteError> {
        let Some(_lock) = self.lock.begin() else {
            return Err(OsError::new("mmap", OsErrorKind::Reentered).into());
        };
        let unused_size = match self.unused.get() {
            Some(unused) if unused.size >= size => {
                self.unused.set(Some(unused.after(size)));
                return Ok(Slab { size, ..unused });
            }
            Some(unused) => unused.size,
            None => 0,
        };
        let fresh = map(size.max(self.mapped_bytes.get() / 4).next_multiple_of(sys::page_size()))?;
        self.mapped_bytes.set(self.mapped_bytes.get() + fresh.size);
        if fresh.size - size > unused_size {
            self.unused.set(Some(fresh.after(size)));
        }
        Ok(Slab { size, ..fresh })
    }
}

impl Slab {
    /// What is left after the first `taken` bytes.
    fn after(self, taken: usize) -> Self {
        assert!(taken <= self.size);
        // SAFETY: the offset is within the mapping, or just at its end.
        let start = unsafe { self.start.add(taken) };
        Self { start, offset: self.offset + taken as u64, size: self.size - taken }
    }
}
