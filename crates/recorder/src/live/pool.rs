//! The seats that recording threads take. A seat keeps its memory and buffer for the next thread.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use super::seats::Seats;
use super::sys;
use super::thread::Thread;
use crate::limits::THREADS;

#[repr(C)]
pub struct Pool {
    pub seats: Seats<THREADS>,
    threads: [AtomicPtr<Thread>; THREADS],
}

impl Pool {
    pub fn allocate() -> sys::Result<&'static Self> {
        // SAFETY: fresh memory that is never unmapped, and all zeros is valid.
        sys::allocate(size_of::<Self>()).map(|pool| unsafe { pool.cast().as_ref() })
    }

    /// The state that belongs to a seat. Only the seat's owner may call this and use the result.
    pub fn thread(&self, seat: usize) -> sys::Result<&'static Thread> {
        if self.threads[seat].load(Relaxed).is_null() {
            self.threads[seat]
                .store(sys::allocate_wiped_on_fork(size_of::<Thread>())?.cast().as_ptr(), Relaxed);
        }
        // SAFETY: memory that is never unmapped, and for which all zeros is valid.
        Ok(unsafe { &*self.threads[seat].load(Relaxed) })
    }
}
