//! A recording thread: its open ranges, its buffer, and their life from first annotation to thread exit.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ptr::{self, null};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, compiler_fence};

use super::buffer::{Buffer, Out, SIZES};
use super::process::{Process, count_unrecorded};
use super::{hooks, sys};
use crate::format::block::{self, Head};
use crate::format::{Count, record};
use crate::limits::{DEPTH, TAGGED_DEPTH, THREAD_NAME_BYTES};
use crate::text::{Text, prefix};

/// An open range.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
pub struct Open {
    /// What its end will name: a guard's odd serial number, or a lane's multiple of four.
    pub token: u32,
    pub name: u32,
    pub start: u64,
}

/// Set in the token of a lane's entry that was not recorded, and only keeps its pop from closing another.
pub const GHOST: u32 = 2;

impl Open {
    pub fn is_ghost(&self) -> bool {
        self.token & 3 == GHOST
    }
}

/// Lives in memory that a fork zeroes. All zeros is valid, and fails every check of the fast path.
#[repr(C)]
pub struct Thread {
    /// Set while an annotation is under way, so that a signal handler's does not meddle with it.
    busy: AtomicBool,
    pub flight: Cell<bool>,
    pub flags: Cell<u16>,
    pub serial: Cell<u32>,
    /// The fast path works before this tick. It is 0 unless the buffer and `top` are valid.
    pub deadline: Cell<u64>,
    pub last_tick: Cell<u64>,
    pub buffer: Cell<Option<Buffer>>,
    /// The length up to which begins may fill the block; low enough that `stack` cannot overflow first.
    pub begin_limit: Cell<u32>,
    /// The same for ends.
    pub end_limit: Cell<u32>,
    /// The newest entry of `stack`.
    pub top: Cell<*const Cell<Open>>,
    pub pause_state: Cell<*const AtomicU32>,
    pub next_key: Cell<u64>,
    pub process: Cell<Option<&'static Process>>,
    pub capacity: Cell<u32>,
    /// Pushes on lanes that found `stack` full.
    pub overflow: Cell<u32>,
    /// Added to ticks in the file, to make up for backward jumps of the counter.
    pub skew: Cell<u64>,
    pub head: Cell<Head>,
    /// Nothing more may go into this block.
    pub shut: Cell<bool>,
    spare: Cell<Option<Buffer>>,
    seat: Cell<usize>,
    exit_rounds: Cell<u8>,
    name: Cell<(u8, [u8; THREAD_NAME_BYTES])>,
    /// Ranges that the program gave an id, each in the slot for its depth. One that has ended matches nothing.
    pub tags: [Cell<(u64, Open)>; TAGGED_DEPTH],
    /// Entry 0 stays zero, so that `top` always points at something.
    pub stack: [Cell<Open>; DEPTH + 1],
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
        let _shield = sys::Shield::new();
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
        self.pause_state.set(process.control.state());
        self.seat.set(seat);
        self.set_depth(0);
        self.overflow.set(0);
        self.skew.set(0);
        self.exit_rounds.set(0);
        self.name.set((0, [0; THREAD_NAME_BYTES]));
        self.last_tick.set(process.clock.now());
        // Guards from before a fork must not match the child's.
        self.serial.set((self.last_tick.get() as u32).wrapping_mul(0x9E37_79B9) | 1);
    }

    pub fn depth(&self) -> usize {
        (self.top.get() as usize - self.stack.as_ptr() as usize) / size_of::<Open>()
    }

    pub fn set_depth(&self, depth: usize) {
        self.top.set(self.stack.as_ptr().wrapping_add(depth.min(DEPTH)));
    }

    pub fn open(&self) -> &[Cell<Open>] {
        &self.stack[1..=self.depth()]
    }

    /// The buffer, if it holds a block. A block's `first_tick` is never 0.
    pub fn block(&self) -> Option<Buffer> {
        self.buffer.get().filter(|_| self.head.get().first_tick != 0)
    }

    /// How deep ranges may nest before the list of them needs a larger buffer.
    pub fn depth_limit(&self) -> usize {
        (self.capacity.get() as usize / 32).min(DEPTH)
    }

    /// The length up to which begins may fill the block. The rest is kept for ends, so that those
    /// seldom pay for a drain and are still recorded after recording has stopped.
    pub fn begin_capacity(&self) -> u32 {
        self.capacity.get() - self.capacity.get() / 16
    }

    pub fn shut_block(&self) {
        self.shut.set(true);
        self.deadline.set(0);
    }

    /// Copies the block to the file. If that fails, it stays the thread's block.
    fn write_out(&self, process: &Process, flags: u16) -> Result<(), Count> {
        self.deadline.set(0);
        let Some(buffer) = self.block() else { return Ok(()) };
        let last_tick = self.last_tick.get().wrapping_add(self.skew.get());
        let head = Head { flags: self.flags.get() | flags, last_tick, ..self.head.get() };
        // SAFETY: the capacity is this buffer's, and its owner is here.
        let body = unsafe { buffer.body(self.capacity.get()) };
        process.store(|file, shield| file.add_events(head, body, shield))?;
        self.head.set(Head { first_tick: 0, ..self.head.get() });
        Ok(())
    }

    /// Moves the block to the file, leaving the buffer empty.
    fn drain(&self, process: &Process, flags: u16) -> Result<(), Count> {
        self.write_out(process, flags).map(|()| self.buffer.get().map_or((), Buffer::clear))
    }

    /// Starts a new block with room for a record of `size` bytes and `depth` open ranges.
    ///
    /// The flight recorder may soon overwrite the block just written, and with it the only list of the
    /// thread's open ranges. So there a thread has two buffers, and starts one before it clears the other.
    pub fn next_block(&self, process: &Process, size: usize, depth: usize) -> Result<(), Count> {
        let (old, old_capacity) = ([self.buffer.get(), self.spare.get()], self.capacity.get());
        let was_full = self.block().is_some_and(|buffer| buffer.length() > old_capacity / 2);
        self.write_out(process, 0)?;
        let grown = self.grow(process, (4 * size).max(32 * depth), was_full)?;
        if !grown && self.flight.get() {
            self.buffer.swap(&self.spare);
        }
        self.start_block(process);
        if let Some(written) = old[0].filter(|_| grown || self.flight.get()) {
            written.clear();
        }
        for buffer in old.into_iter().flatten().filter(|_| grown) {
            // SAFETY: the capacity is the old buffers', and the thread has let go of them.
            unsafe { buffer.unmap(old_capacity) };
        }
        Ok(())
    }

    /// Takes larger buffers if `needed` bytes do not fit, or if the thread is busy and they are affordable.
    fn grow(&self, process: &Process, needed: usize, is_busy: bool) -> Result<bool, Count> {
        let (capacity, heads) = (self.capacity.get() as usize, 2 * block::HEAD_SIZE);
        let Some(size) = SIZES.into_iter().find(|size| size - heads > capacity && size - heads >= needed)
        else {
            return Ok(false);
        };
        let must = self.buffer.get().is_none() || needed > capacity;
        if !(must || is_busy && size as u64 <= process.file.budget_per_buffer()) {
            return Ok(false);
        }
        if self.flight.get() && size as u64 > process.file.ring_size / 2 {
            return Err(Count::LostTooDeep);
        }
        let create = || process.store(|file, shield| Buffer::create(size, file, shield));
        match create().and_then(|first| Ok((first, self.flight.get().then(create).transpose()?))) {
            Ok(((buffer, capacity), spare)) => {
                self.buffer.set(Some(buffer));
                self.spare.set(spare.map(|spare| spare.0));
                self.capacity.set(capacity);
                Ok(true)
            }
            Err(why) => {
                if must {
                    Err(why)
                } else {
                    Ok(false)
                }
            }
        }
    }

    fn start_block(&self, process: &Process) {
        let Some(buffer) = self.buffer.get() else { return };
        let (tick, boot_ns) = process.clock.pair();
        let exact = tick >= self.last_tick.get() && self.skew.get() == 0;
        self.last_tick.set(tick.max(self.last_tick.get()));
        let head = Head {
            sequence: self.head.get().sequence + 1,
            first_tick: self.last_tick.get().wrapping_add(self.skew.get()).max(1),
            boot_ns: if exact { boot_ns } else { 0 },
            ..self.head.get()
        };
        self.head.set(head);
        self.flags.set(0);
        self.shut.set(false);
        // SAFETY: recorded ranges nest no deeper than `depth_limit`, so the prologue takes under half the buffer.
        unsafe { buffer.start(head, |out| self.write_prologue(out)) };
    }

    fn write_prologue(&self, out: &mut Out) {
        let ((length, chosen), kernel) = (self.name.get(), sys::thread_name());
        let start = out.placeholder();
        out.word((length > 0).into());
        out.text(if length > 0 {
            &chosen[..length.into()]
        } else {
            kernel.split(|&byte| byte == 0).next().unwrap_or_default()
        });
        out.fill(start, |words| record::first_word(record::THREAD, false, words));
        let start = out.placeholder();
        for open in self.open().iter().map(Cell::get).filter(|open| !open.is_ghost()) {
            out.word(open.name);
            out.long(open.start.wrapping_add(self.skew.get()));
        }
        out.fill(start, |words| record::first_word(record::OPEN_RANGES, false, words));
    }
}

/// Names the calling thread in the trace, paused or not. The last name given counts; it beats the kernel's.
pub fn name_thread(name: &[u8]) {
    let Ok((thread, process)) = Busy::try_attach() else { return };
    let mut text = Text::<{ THREAD_NAME_BYTES + 1 }>::new();
    text.push(prefix(name, THREAD_NAME_BYTES));
    let mut chosen = (text.as_bytes().len() as u8, [0; THREAD_NAME_BYTES]);
    chosen.1[..chosen.0.into()].copy_from_slice(text.as_bytes());
    // The name is at the start of a block, where readers find it without decoding the rest.
    if thread.name.replace(chosen) != chosen {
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
    if thread.depth() > 0 && thread.exit_rounds.replace(thread.exit_rounds.get() + 1) < 2 {
        return hooks::watch_thread();
    }
    let _shield = sys::Shield::new();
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
