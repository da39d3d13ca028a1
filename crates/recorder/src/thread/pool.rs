//! The states of a process's threads. A slot keeps its memory and its buffers for the next thread, so a program that
//! starts a thread for each request needs only as many as run at once.
#![allow(unsafe_code)]

use std::ptr::null_mut;

use rangemark_format::limits::THREADS;
use rangemark_format::{Count, block};

use super::state::ThreadState;
use crate::process::ProcessState;
use crate::sync::{AtomicRef, SlotOwners};
use crate::sys::{self, Mapping, OsResult};

/// All zeros is an empty pool.
#[repr(C)]
pub(crate) struct ThreadPool {
    slots: SlotOwners<THREADS>,
    /// Segment `n` has the states of `2^n` slots, so that the number of mappings hardly grows with that of threads.
    segments: [AtomicRef<ThreadState>; THREADS.ilog2() as usize + 1],
}

impl ThreadPool {
    pub fn create() -> OsResult<&'static Self> {
        let start = Mapping::zeroed(size_of::<Self>())?.leak();
        // SAFETY: the memory is aligned and never unmapped, and all zeros is valid.
        Ok(unsafe { start.cast().as_ref() })
    }

    /// Gives the calling thread a state of its own, until it [releases](Self::release) it. A thread that `is_exiting`
    /// may get no chance to do that. The error is the counter for the thread's events.
    pub fn acquire(
        &self,
        process: &'static ProcessState,
        is_exiting: bool,
    ) -> Result<&'static ThreadState, Count> {
        let tid = sys::thread_id();
        let Some(slot) = self.slots.acquire(tid, is_exiting, |owner| sys::is_thread_gone(process.pid, owner))
        else {
            return Err(Count::LostTooManyThreads);
        };
        let Some(thread) = self.state(slot) else {
            self.slots.release(slot);
            return Err(Count::LostWriteFailed);
        };
        // The slot's last owner may have left its block behind. If that cannot be written, it stays in its buffer.
        if thread.drain(process, block::FLAG_LAST).is_err() {
            thread.buffer.set(None);
            thread.spare_buffer.set(None);
            thread.capacity.set(0);
        }
        thread.reset(process, slot, tid);
        Ok(thread)
    }

    /// The caller must not use the state afterwards.
    pub fn release(&self, thread: &ThreadState) {
        self.slots.release(thread.slot.get());
    }

    /// `None` if there is no memory for it.
    fn state(&self, slot: usize) -> Option<&'static ThreadState> {
        let number = (slot + 1).ilog2();
        let segment = &self.segments[number as usize];
        let length = 1 << number;
        if segment.as_ptr().is_null() {
            let Ok(fresh) = Mapping::zeroed_in_children(length * size_of::<ThreadState>()) else {
                return None;
            };
            // SAFETY: the mapping is aligned, and all zeros is a valid state.
            unsafe { segment.replace_with_mapping(null_mut(), fresh) };
        }
        let state = segment.as_ptr().wrapping_add(slot + 1 - length);
        // SAFETY: the segment is mapped for good, the index is below its length, and the caller owns the slot.
        Some(unsafe { &*state })
    }
}
