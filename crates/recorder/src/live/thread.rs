//! A recording thread: its state, and the life of that from first annotation to thread exit.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ptr::{self, null};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, compiler_fence};

use super::buffer::Buffer;
use super::open_ranges::{Open, OpenRanges};
use super::process::Process;
use super::start::count_unrecorded;
use super::{hooks, sys};
use crate::format::Count;
use crate::format::block::{self, Head};
use crate::limits::{TAGGED_DEPTH, THREAD_NAME_BYTES};
use crate::text::{Text, prefix};

/// Lives in memory that a fork zeroes. All zeros is valid, and fails every check of the fast path.
///
/// What the fast path uses comes last, next to the oldest open ranges.
#[repr(C, align(64))]
pub struct Thread {
    /// Ranges that the program gave an id, each in the slot for its depth. One that has ended matches nothing.
    pub tags: [Cell<Tag>; TAGGED_DEPTH],
    pub name: Cell<Text<{ THREAD_NAME_BYTES + 1 }>>,
    pub head: Cell<Head>,
    /// Added to ticks in the file, to make up for backward jumps of the counter.
    pub skew: Cell<u64>,
    /// The flight recorder's second buffer.
    pub spare: Cell<Option<Buffer>>,
    seat: Cell<usize>,
    pub process: Cell<Option<&'static Process>>,
    /// Bytes for records in each buffer.
    pub capacity: Cell<u32>,
    /// Pushes on lanes that found `open` full.
    pub overflow: Cell<u32>,
    /// The offset in the block of the newest inline name.
    pub inline_at: Cell<u32>,
    /// Nothing more may go into this block.
    pub shut: Cell<bool>,
    exit_rounds: Cell<u8>,
    pub next_key: Cell<u64>,
    /// Set while an annotation is under way, so that a signal handler's does not meddle with it.
    busy: AtomicBool,
    pub flight: Cell<bool>,
    pub flags: Cell<u16>,
    pub serial: Cell<u32>,
    /// The fast path works before this tick. It is 0 unless the buffer and `open` are valid.
    pub deadline: Cell<u64>,
    pub last_tick: Cell<u64>,
    pub buffer: Cell<Option<Buffer>>,
    /// The length up to which begins may fill the block; low enough that `open` cannot overflow first.
    pub begin_limit: Cell<u32>,
    /// The same for ends.
    pub end_limit: Cell<u32>,
    pub pause_state: Cell<*const AtomicU32>,
    pub open: OpenRanges,
}

/// An id that the program gave to an open range. Its token and start tell the range from any other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Tag {
    id: u64,
    start: u64,
    token: u32,
}

impl Tag {
    pub fn new(id: u64, range: Open) -> Self {
        Self { id, start: range.start, token: range.token }
    }
}

thread_local! {
    // Constant and without a destructor: no hidden allocation, and usable to the thread's last instruction.
    static CURRENT: Cell<*const Thread> = const { Cell::new(null()) };
    static ENDING: Cell<bool> = const { Cell::new(false) };
}

/// The calling thread's state, marked as in use until this is dropped.
pub struct Busy(&'static Thread);

impl Busy {
    /// `None` if the thread has no state, or is inside another annotation.
    #[inline(always)]
    pub fn enter() -> Option<Self> {
        // SAFETY: null, or the state of a seat that this thread owns, which is never unmapped.
        let thread = unsafe { CURRENT.get().as_ref() }?;
        if thread.busy.load(Relaxed) {
            return None;
        }
        // Only a handler on this thread can look, so stopping the compiler from reordering is enough.
        thread.busy.store(true, Relaxed);
        compiler_fence(SeqCst);
        Some(Self(thread))
    }

    /// The same, if the thread has recorded in this process.
    pub fn attached() -> Option<(Self, &'static Process)> {
        let busy = Self::enter()?;
        busy.process.get().map(|process| (busy, process))
    }

    /// The same, starting the process and the thread if need be. Counts one lost event if `None`.
    pub fn attach() -> Option<(Self, &'static Process)> {
        Self::try_attach()
            .inspect_err(|why| match (why, Process::current()) {
                (Some(count), Some(process)) => process.file.count(*count, 1),
                _ => count_unrecorded(),
            })
            .ok()
    }

    pub fn try_attach() -> Result<(Self, &'static Process), Option<Count>> {
        if let Some(attached) = Self::attached() {
            return Ok(attached);
        }
        let process = Process::get().ok_or(None)?;
        let _shield = sys::BlockedSignals::new();
        match Self::enter() {
            None if !CURRENT.get().is_null() => return Err(Some(Count::LostReentrant)),
            // A handler got here first.
            Some(busy) if busy.process.get().is_some() => return Ok((busy, process)),
            _ => {}
        }
        let tid = sys::thread_id();
        let seats = &process.pool.seats;
        let seat = seats
            .take(tid, ENDING.get(), |tid| sys::is_thread_gone(process.pid, tid))
            .ok_or(Count::LostTooManyThreads)?;
        let thread = process
            .pool
            .thread(seat)
            .inspect_err(|_| seats.leave(seat))
            .map_err(|_| Count::LostWriteFailed)?;
        // The seat's last owner may have left its block behind. If that cannot be written, the buffer stays its.
        if thread.drain(process, block::FLAG_LAST).is_err() {
            thread.buffer.set(None);
            thread.spare.set(None);
            thread.capacity.set(0);
        }
        thread.reset(process, seat, tid);
        thread.busy.store(true, Relaxed);
        CURRENT.set(thread);
        hooks::watch_thread();
        Ok((Self(thread), process))
    }
}

impl std::ops::Deref for Busy {
    type Target = Thread;

    #[inline(always)]
    fn deref(&self) -> &Thread {
        self.0
    }
}

impl Drop for Busy {
    #[inline(always)]
    fn drop(&mut self) {
        compiler_fence(SeqCst);
        self.0.busy.store(false, Relaxed);
    }
}

impl Thread {
    fn reset(&self, process: &'static Process, seat: usize, tid: u32) {
        let stream = process.streams.fetch_add(1, Relaxed) + 1;
        self.head.set(Head { kind: block::EVENTS, tid, stream, ..Head::default() });
        self.process.set(Some(process));
        self.flight.set(process.file.ring_size > 0);
        self.pause_state.set(process.file.control.state());
        self.seat.set(seat);
        self.open.clear();
        self.overflow.set(0);
        self.skew.set(0);
        self.exit_rounds.set(0);
        self.name.set(Text::new());
        self.last_tick.set(process.clock.now());
        // Guards from before a fork must not match the child's.
        self.serial.set((self.last_tick.get() as u32).wrapping_mul(0x9E37_79B9) | 1);
    }
}

/// Names the calling thread in the trace, paused or not. The last name given counts; it beats the kernel's.
pub fn name_thread(name: &[u8]) {
    let Ok((thread, process)) = Busy::try_attach() else { return };
    let mut chosen = Text::new();
    chosen.push(prefix(name, THREAD_NAME_BYTES));
    // The name is at the start of a block, where readers find it without decoding the rest.
    if thread.name.replace(chosen).as_bytes() != chosen.as_bytes() {
        let _errno = sys::KeepErrno::new();
        let _ = thread.next_block(process, 0, 0);
    }
}

/// Gives the calling thread's records a checksum, by moving them out of the buffer. The flight
/// recorder leaves them there, where they cannot be overwritten.
pub fn seal() {
    if let Some((thread, process)) = Busy::attached().filter(|(thread, _)| !thread.flight.get()) {
        let _ = thread.drain(process, 0);
    }
}

/// Gives up the calling thread's seat, as it ends.
pub fn finish() {
    ENDING.set(true);
    let Some((thread, process)) = Busy::attached() else { return };
    // Other keys' destructors may yet end these ranges. The C library runs four rounds.
    if thread.open.len() > 0 && thread.exit_rounds.replace(thread.exit_rounds.get() + 1) < 2 {
        return hooks::watch_thread();
    }
    let _shield = sys::BlockedSignals::new();
    thread.last_tick.set(process.clock.now().max(thread.last_tick.get()));
    let _ = thread.drain(process, block::FLAG_LAST);
    let seat = thread.seat.get();
    CURRENT.set(null());
    drop(thread);
    process.pool.seats.leave(seat);
}

/// In a forked child, lets go of the parent's state.
pub fn forget() {
    CURRENT.set(ptr::null());
}
