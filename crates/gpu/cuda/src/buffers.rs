//! The buffers that CUPTI borrows for its activity records.
//!
//! CUPTI returns a buffer only when all the work in it has ended. So one kernel that hangs would hide the hundred that
//! ended before it, and forcing the buffer back would cost the times of a kernel that is merely long. But the memory is
//! ours, and each flush fills in the records that are complete. So a buffer that stays out for long is read where it
//! lies. A bit for each record keeps it from being read twice.
//!
//! NVIDIA does not promise that this works. It does with CUPTI 12.9, 13.0 and 13.5, and a record is taken early only if
//! its times are in order and in the past. Otherwise it waits for its buffer.

use std::ptr::{NonNull, null, null_mut};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rangemark_recorder::{Name, OnceWarning, device};

use crate::activity::{self, Activity};
use crate::cupti::Cupti;
use crate::ledger;

/// Some 150 kernels.
const BUFFER_BYTES: usize = 32 << 10;
/// No record that the tracer reads is shorter.
const MIN_RECORD_BYTES: usize = 32;

/// All zeros is an empty one.
#[repr(C, align(8))]
struct Buffer {
    /// CUPTI's, for as long as it has borrowed the buffer.
    records: [u8; BUFFER_BYTES],
    /// By offset in units of [`MIN_RECORD_BYTES`]: whether that record has been read. [`READING`] guards it.
    was_read: [u64; BUFFER_BYTES / MIN_RECORD_BYTES / 64],
}

#[derive(Clone, Copy)]
struct Loan {
    buffer: NonNull<Buffer>,
    /// The tick at which it began.
    since: u64,
}

// SAFETY: a buffer is plain memory, which any thread may read and free.
unsafe impl Send for Loan {}

/// The oldest first. A buffer stays here until its records are in the trace.
static LOANS: Mutex<Vec<Loan>> = Mutex::new(Vec::new());
/// Held while a buffer is read or freed. CUPTI's request for a new one does not wait for that.
static READING: Mutex<()> = Mutex::new(());
static HAS_REFUSED: AtomicBool = AtomicBool::new(false);

/// A new buffer and its size. It is null if there is no memory, and then CUPTI drops records.
pub(crate) fn lend() -> (*mut u8, usize) {
    static OUT_OF_MEMORY: OnceWarning = OnceWarning::new();
    if let Ok(mut loans) = LOANS.lock() {
        if loans.try_reserve(1).is_ok() {
            // SAFETY: it has no preconditions.
            if let Some(buffer) = NonNull::new(unsafe { libc::calloc(1, size_of::<Buffer>()) }) {
                loans.push(Loan { buffer: buffer.cast(), since: device::now() });
                return (buffer.as_ptr().cast(), BUFFER_BYTES);
            }
        }
    }
    HAS_REFUSED.store(true, Relaxed);
    OUT_OF_MEMORY.warn(format_args!("out of memory: some CUDA work is counted as lost"));
    (null_mut(), 0)
}

/// Records what is in the first `length` bytes of a buffer that CUPTI has returned, and frees it.
pub(crate) fn take_back(cupti: &Cupti, domain: &'static Name, address: *mut u8, length: usize) {
    let _reading = READING.lock();
    let is_this = |loan: &Loan| loan.buffer.as_ptr() == address.cast();
    let Some(loan) = LOANS.lock().ok().and_then(|loans| loans.iter().copied().find(is_this)) else { return };
    // SAFETY: the buffer is on loan, and this thread holds `READING`.
    unsafe { read_records(cupti, domain, loan.buffer, length.min(BUFFER_BYTES), false) };
    if let Ok(mut loans) = LOANS.lock() {
        loans.retain(|loan| !is_this(loan));
        // SAFETY: the buffer is from `calloc`, and now neither CUPTI nor the list has it.
        unsafe { libc::free(address.cast()) };
    }
}

/// Records the work that has ended in those buffers that CUPTI borrowed before this tick, and still has.
pub(crate) fn read_held(cupti: &Cupti, domain: &'static Name, before: u64) {
    let _reading = READING.lock();
    for index in 0.. {
        match LOANS.lock().ok().and_then(|loans| loans.get(index).copied()) {
            // SAFETY: the buffer is on loan, and this thread holds `READING`.
            Some(loan) if loan.since < before => unsafe {
                read_records(cupti, domain, loan.buffer, BUFFER_BYTES, true)
            },
            _ => break,
        }
    }
}

/// Gives up on the launches that returned before this tick, and whose records CUPTI cannot be holding.
pub(crate) fn settle(before: u64) {
    let Ok(oldest) = LOANS.lock().map(|loans| loans.first().map_or(u64::MAX, |loan| loan.since)) else {
        return;
    };
    ledger::settle(before.min(oldest), HAS_REFUSED.load(Relaxed));
}

/// # Safety
///
/// The buffer must be on loan, and the caller must hold [`READING`].
unsafe fn read_records(
    cupti: &Cupti,
    domain: &'static Name,
    buffer: NonNull<Buffer>,
    length: usize,
    is_held: bool,
) {
    // SAFETY: the buffer is live, CUPTI knows nothing of this field, and the lock keeps other threads from it.
    let was_read = unsafe { &mut (*buffer.as_ptr()).was_read };
    let records = buffer.as_ptr().cast::<u8>();
    let mut record = null();
    // Each is completed one step late, when it is known whether its launch has another.
    let mut previous: Option<Activity> = None;
    // SAFETY: the buffer was zeros when CUPTI got it, and `record` is null or the last that this call gave.
    while let Some(next) = unsafe { cupti.next_record(records, length, record) } {
        record = next;
        let slot = (record.addr() - records.addr()) / MIN_RECORD_BYTES;
        // SAFETY: the record is one of CUPTI's.
        if was_read[slot / 64] >> (slot % 64) & 1 == 1 || (is_held && !unsafe { has_ended(record) }) {
            continue;
        }
        // SAFETY: CUPTI has returned the record, or has filled in its times, which it does last.
        let Some(activity) = (unsafe { activity::read(record, domain) }) else { continue };
        was_read[slot / 64] |= 1 << (slot % 64);
        if let Some(Activity { correlation, part }) = &previous {
            ledger::complete(*correlation, part, *correlation == activity.correlation);
        }
        previous = Some(activity);
    }
    if let Some(Activity { correlation, part }) = &previous {
        ledger::complete(*correlation, part, false);
    }
}

/// Whether a record that CUPTI may be writing has its final times. The device's own are far larger than any tick.
///
/// # Safety
///
/// It must be one of CUPTI's records.
unsafe fn has_ended(record: *const u32) -> bool {
    // SAFETY: a record starts with its kind.
    let Some(offset) = activity::times_offset(unsafe { record.read_volatile() }) else { return false };
    // SAFETY: a record of that kind has its start and end there, and all records are aligned to 8 bytes.
    let [start, end] = unsafe { record.wrapping_byte_add(offset).cast::<[u64; 2]>().read_volatile() };
    0 < start && start <= end && end <= device::now()
}
