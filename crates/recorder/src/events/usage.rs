//! The running totals that go before a record: the thread's CPU time, and its allocations.
//!
//! Reading the CPU clock is a system call, which costs as much as twenty ranges. So it is read only at the first record
//! after [a period](rangemark_format::limits::CPU_PERIOD_NS) has passed, which the fast path's deadline sees to. A wait
//! that is longer than the period thus ends at a record that has a reading, and a reader knows where the time went.

use rangemark_format::header;
use rangemark_format::record::{self, Allocations};

use crate::file::BufferCursor;
use crate::process::ProcessState;
use crate::thread::ThreadState;
use crate::{allocations, sys};

/// The most that the two records take.
pub(super) const MAX_SIZE: usize = record::CPU_TIME_SIZE + Allocations::MAX_SIZE;

/// The thread's CPU time, if a reading is due at the tick `now`. This sets when the next is. It is 0 if a sandbox refuses
/// the call, which is then not made again in this block.
pub(super) fn read_cpu_if_due(thread: &ThreadState, process: &ProcessState, now: u64) -> Option<u64> {
    if now < thread.next_cpu_tick.get() {
        return None;
    }
    let cpu_ns = if process.reads_cpu { Some(sys::thread_cpu_ns()) } else { None };
    thread.next_cpu_tick.set(match cpu_ns {
        None | Some(0) => u64::MAX,
        Some(_) => now.saturating_add(process.cpu_period()),
    });
    cpu_ns
}

/// Writes the reading, if there is one, and the allocations, if they have changed.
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
