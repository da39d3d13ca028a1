//! Mapped parts of the file, from which buffers and tables are cut.
//!
//! A process may have only some 65,000 mappings, so one for each buffer would cost the program its threads. Each
//! slab is at least a quarter of all before it: a gigabyte of buffers takes about fifty.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ptr::NonNull;

use super::once::Gate;
use super::sys;

/// Bytes of the file at `offset`, mapped for good at `memory`.
#[derive(Clone, Copy)]
pub struct Slab {
    pub memory: NonNull<u8>,
    pub offset: u64,
    pub size: usize,
}

pub struct Slabs {
    /// Never opens, so it lets in one thread at a time.
    gate: Gate,
    unused: Cell<Option<Slab>>,
    total: Cell<usize>,
}

// SAFETY: the cells are used only inside the gate.
unsafe impl Sync for Slabs {}

impl Slabs {
    pub fn new() -> Self {
        Self { gate: Gate::new(), unused: Cell::new(None), total: Cell::new(0) }
    }

    /// Gives `size` bytes to the caller alone. `map` makes a new slab of a whole number of pages.
    pub fn take<E: From<sys::Error>>(
        &self,
        size: usize,
        map: impl FnOnce(usize) -> Result<Slab, E>,
    ) -> Result<Slab, E> {
        let mut taken = Err(sys::Error { call: "mmap", errno: libc::EDEADLK }.into());
        self.gate.pass(|| {
            taken = self.take_alone(size, map);
            false
        });
        taken
    }

    fn take_alone<E>(&self, size: usize, map: impl FnOnce(usize) -> Result<Slab, E>) -> Result<Slab, E> {
        let slab = match self.unused.get() {
            Some(unused) if unused.size >= size => unused,
            _ => {
                let slab = map(size.max(self.total.get() / 4).next_multiple_of(sys::page_size()))?;
                self.total.set(self.total.get() + slab.size);
                slab
            }
        };
        // SAFETY: the slab has at least `size` bytes.
        let after = unsafe { slab.memory.add(size) };
        let rest = Slab { memory: after, offset: slab.offset + size as u64, size: slab.size - size };
        // A new slab that is used up at once leaves the rest of the old one in use.
        if self.unused.get().is_none_or(|old| old.offset == slab.offset || old.size < rest.size) {
            self.unused.set(Some(rest));
        }
        Ok(Slab { size, ..slab })
    }
}
