//! The running totals that go before a record: the thread's CPU time, and its allocations.
//!
//! Reading the CPU clock is a system call, which costs as much as twenty ranges. So it is read only at the first record
//! after [a period](rangemark_format::limits::CPU_PERIOD_NS) has passed, which the fast path's deadline sees to. A wait
//! that is longer than the period thus ends at a record that has a reading, and a reader knows where the time went.
//! A thread whose records come densely leaves out every other reading, unless a long gap has just ended.
#![allow(unsafe_code)]

use rangemark_format::header;
use rangemark_format::record::{self, Allocations};

use crate::attach::AttachedThread;
use crate::file::BufferCursor;
use crate::process::ProcessState;
use crate::thread::ThreadState;
use crate::{allocations, sys};

/// The most that the two records take.
pub(super) const MAX_SIZE: usize = record::CPU_TIME_SIZE + Allocations::MAX_SIZE;

/// Records come densely if this many of their gaps fit into a period.
const DENSE_GAPS: u64 = 32;

/// The thread's CPU time, if a reading is due at the tick `now`. This sets when the next is. It is 0 if a sandbox refuses
/// the call, which is then not made again in this block.
pub(super) fn read_cpu_if_due(thread: &ThreadState, process: &ProcessState, now: u64) -> Option<u64> {
    if now < thread.next_cpu_tick.get() {
        return None;
    }
    let period = process.cpu_period();
    let is_dense = thread.next_cpu_tick.get() != 0 && now - thread.last_tick.get() < period / DENSE_GAPS;
    if thread.may_skip_cpu.replace(false) && is_dense {
        thread.next_cpu_tick.set(now.saturating_add(period));
        return None;
    }
    thread.may_skip_cpu.set(true);
    let cpu_ns = if process.reads_cpu { Some(sys::thread_cpu_ns()) } else { None };
    thread.next_cpu_tick.set(match cpu_ns {
        None | Some(0) => u64::MAX,
        Some(_) => now.saturating_add(period),
    });
    cpu_ns
}

/// Writes the reading, if there is one, and the allocations, if they have changed.
#[inline(always)]
pub(super) fn write(
    thread: &ThreadState,
    process: &ProcessState,
    cpu_ns: Option<u64>,
    cursor: &mut BufferCursor,
) {
    if let Some(cpu_ns) = cpu_ns {
        record::write_cpu_time(cursor, cpu_ns);
    }
    let totals = allocations::totals();
    if thread.written_allocations.replace(totals.calls) != totals.calls {
        process.file.set_state(header::STATE_COUNTS_ALLOCATIONS);
        totals.write(cursor);
    }
}

/// If only an allocation has closed the fast path, this writes the totals and opens it again, and says that it did. That
/// takes a third of the time of the slow path.
#[inline]
pub(super) fn reopen_fast_path() -> bool {
    let Some(AttachedThread { thread, process }) = AttachedThread::current() else { return false };
    let deadline = thread.deadline_but_for_allocations.get();
    let (Some(buffer), true) = (thread.buffer.get(), thread.deadline.get() < deadline) else { return false };
    let length = buffer.length();
    if length as usize + Allocations::MAX_SIZE > thread.begin_limit.get() {
        return false;
    }
    // SAFETY: the buffer is this thread's, and the record ends by the limit, which is within the capacity.
    let mut cursor = unsafe { buffer.cursor(length) };
    write(&thread, process, None, &mut cursor);
    cursor.commit();
    thread.deadline.set(deadline);
    true
}
