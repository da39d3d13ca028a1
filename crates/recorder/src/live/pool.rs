//! The seats that recording threads take. A seat keeps its memory and buffer for the next thread.
#![allow(unsafe_code)]

use std::ptr::null_mut;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use super::seats::Seats;
use super::sys;
use super::thread::Thread;
use crate::limits::THREADS;

#[repr(C)]
pub struct Pool {
    pub seats: Seats<THREADS>,
    /// Row `n` has the state of `2^n` seats, so that mappings do not grow with threads.
    rows: [AtomicPtr<Thread>; THREADS.ilog2() as usize + 1],
}

impl Pool {
    pub fn allocate() -> sys::Result<&'static Self> {
        // SAFETY: fresh memory that is never unmapped, and all zeros is valid.
        sys::allocate(size_of::<Self>()).map(|pool| unsafe { pool.cast().as_ref() })
    }

    /// The state that belongs to a seat. Only the seat's owner may call this and use the result.
    pub fn thread(&self, seat: usize) -> sys::Result<&'static Thread> {
        let row = (seat + 1).ilog2() as usize;
        let (link, seats) = (&self.rows[row], 1 << row);
        if link.load(Acquire).is_null() {
            let size = seats * size_of::<Thread>();
            let fresh = sys::allocate_wiped_on_fork(size)?;
            if link.compare_exchange(null_mut(), fresh.cast().as_ptr(), AcqRel, Acquire).is_err() {
                // SAFETY: another thread's row won, and nobody has seen this one.
                unsafe { sys::unmap(fresh, size) };
            }
        }
        // SAFETY: the index is below `seats`. The row is never unmapped, and all zeros is valid.
        Ok(unsafe { &*link.load(Acquire).add(seat + 1 - seats) })
    }
}
