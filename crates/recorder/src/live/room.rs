//! Room for one record in the thread's buffer, with the time: found at once, or made.
#![allow(unsafe_code)]

use std::num::NonZeroU32;
use std::sync::atomic::Ordering::Relaxed;

use super::args::Args;
use super::buffer::Out;
use super::clock::{self, Clock};
use super::names::Name;
use super::process::Process;
use super::sys::KeepErrno;
use super::thread::{Busy, GHOST, Open, Thread};
use crate::format::{Count, block, control, header, record};
use crate::limits::DEPTH;

/// The largest record without its arguments, and a time record before it.
const LARGEST: usize = 20 + 12;
/// A counter that steps back by more than this has been reset; less is a difference between cores.
const JITTER: u64 = 1 << 20;

/// What a record does, which decides what may stop it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Begins a range, and needs a place on the stack.
    Nest,
    /// Begins something else.
    Start,
    /// Adds arguments to something, even while paused.
    Annotate,
    /// Ends something, even while paused.
    Finish,
}

impl Purpose {
    #[inline(always)]
    fn is_new(self) -> bool {
        matches!(self, Self::Nest | Self::Start)
    }
}

/// Holds only while the thread is busy, and is used up by writing one record.
pub struct Room<'a> {
    pub thread: &'a Thread,
    out: Out,
    delta: u32,
    pub now: u64,
}

impl<'a> Room<'a> {
    /// The fast path: a tick, four comparisons and no call. `size` is that of the record without its arguments.
    #[inline(always)]
    pub fn find(thread: &'a Busy, purpose: Purpose, size: usize, args: Args<'_>) -> Option<Self> {
        let now = clock::counter();
        let delta = now.checked_sub(thread.last_tick.get())?;
        if now >= thread.deadline.get() {
            return None;
        }
        // SAFETY: the deadline is 0 unless the thread has a buffer and its pointers are set.
        let buffer = unsafe { thread.buffer.get().unwrap_unchecked() };
        let length = buffer.length();
        let limit = if purpose == Purpose::Finish { &thread.end_limit } else { &thread.begin_limit };
        let last_start = (limit.get() as usize).checked_sub(size).filter(|&last| length as usize <= last)?;
        // SAFETY: as above; the control page is never unmapped.
        if purpose.is_new() && unsafe { &*thread.pause_state.get() }.load(Relaxed) == control::PAUSED {
            return None;
        }
        // SAFETY: the thread is busy, and no limit is above the buffer's capacity.
        let mut out = unsafe { buffer.out(length) };
        args.write_all(&mut out, last_start)?;
        Some(Self { thread, out, delta: delta as u32, now })
    }

    /// The slow path. `None` if the record is left out: paused, or counted as lost.
    #[inline(never)]
    pub fn make(
        thread: &'a Busy,
        process: &Process,
        purpose: Purpose,
        name: Option<&Name>,
        args: Args<'_>,
    ) -> Option<Self> {
        if purpose.is_new() && process.control.is_paused() {
            process.file.set_state(header::STATE_PAUSED);
            return None;
        }
        let _errno = KeepErrno::new();
        let budget = (|| {
            name.map_or(Ok(()), |name| name.define(process))?;
            let budget = args.prepare(process);
            fit(thread, process, purpose, LARGEST + budget).map(|()| budget)
        })();
        let lost = |why: &Count| match purpose {
            Purpose::Nest | Purpose::Start => process.file.count(*why, 1),
            Purpose::Annotate => process.file.count(Count::CutText, 1),
            Purpose::Finish => process.file.count(Count::LostEnd, 1),
        };
        let (budget, buffer) = (budget.inspect_err(lost).ok()?, thread.block()?);
        // An anchor takes a while, so it goes outside the range.
        let mut now = read_clock(thread, process);
        let deadline = process.next_deadline(now);
        if purpose != Purpose::Finish && process.clock == Clock::Counter {
            now = read_clock(thread, process);
        }
        let length = buffer.length().min(thread.capacity.get() - (LARGEST + budget) as u32);
        // SAFETY: the thread is busy, and the line above keeps the record inside the buffer.
        let mut out = unsafe { buffer.out(length) };
        let mut delta = now - thread.last_tick.get();
        if delta >= record::MAX_DELTA {
            out.word(record::first_word(record::TIME, false, 2));
            out.long(now.wrapping_add(thread.skew.get()));
            delta = 0;
        }
        args.write_within(&mut out, budget);
        // Each begin takes four bytes or more, so a limit on the length also bounds the depth.
        let spare_depth = thread.depth_limit().saturating_sub(thread.depth()) as u32;
        let limits = (thread.begin_capacity().min(length + 4 * spare_depth), thread.capacity.get());
        let (begin_limit, end_limit) = if thread.overflow.get() == 0 { limits } else { (0, 0) };
        thread.begin_limit.set(begin_limit);
        thread.end_limit.set(end_limit);
        thread.deadline.set(if process.clock == Clock::Counter { deadline } else { 0 });
        Some(Self { thread, out, delta: delta as u32, now })
    }

    #[inline(always)]
    fn commit(self) {
        self.thread.last_tick.set(self.now);
        self.out.commit();
    }

    /// Writes a begin. The room must have been got for [`Purpose::Nest`].
    #[inline(always)]
    pub fn begin(mut self, name: u32, token: NonZeroU32) {
        match record::short_begin(self.delta, name) {
            Some(word) => self.out.word(word),
            None => self.out.pair(self.delta << 2 | record::BEGIN, name),
        }
        let top = self.thread.top.get().wrapping_add(1);
        // SAFETY: `begin_limit`, or `fit`, has made sure of a free entry.
        unsafe { &*top }.set(Open { token: token.get(), name, start: self.now });
        self.thread.top.set(top);
        self.commit();
    }

    /// Writes the end of the newest open range, if that has this token.
    #[inline(always)]
    pub fn end_newest(self, token: NonZeroU32) -> bool {
        let top = self.thread.top.get();
        // SAFETY: a thread that has room has `top` pointing into its stack.
        let matches = unsafe { &*top }.get().token == token.get();
        if matches {
            // Entry 0 has token 0, so this stays inside the stack.
            self.thread.top.set(top.wrapping_sub(1));
            self.end(0);
        }
        matches
    }

    /// Writes the end of the range that has `newer` recorded ones open above it.
    #[inline(always)]
    pub fn end(mut self, newer: u32) {
        if newer > 0 {
            self.thread.flags.set(self.thread.flags.get() | block::FLAG_CROSSED);
            return self.other(record::END_BELOW, Some(newer), None);
        }
        self.out.word(self.delta << 2 | record::END);
        self.commit();
    }

    /// Writes any other timed record.
    #[inline(always)]
    pub fn other(mut self, kind: u32, word: Option<u32>, key: Option<u64>) {
        let key_words = key.map_or(0, |key| if key >> 32 == 0 { 1 } else { 2 });
        let words = 1 + usize::from(word.is_some()) + key_words;
        self.out.pair(record::first_word(kind, true, words), self.delta);
        if let Some(word) = word {
            self.out.word(word);
        }
        if let Some(key) = key {
            if key_words == 1 {
                self.out.word(key as u32)
            } else {
                self.out.long(key)
            }
            self.note_keyed();
        }
        self.commit();
    }

    #[inline(always)]
    pub fn note_keyed(&self) {
        self.thread.flags.set(self.thread.flags.get() | block::FLAG_KEYED);
    }
}

/// Sees to it that the thread has a block with `size` bytes free.
fn fit(thread: &Thread, process: &Process, purpose: Purpose, size: usize) -> Result<(), Count> {
    let depth = if purpose == Purpose::Nest { thread.depth() + 1 } else { 0 };
    if depth > DEPTH || depth > 0 && thread.overflow.get() > 0 {
        return Err(Count::LostTooDeep);
    }
    let fits = || {
        let capacity =
            if purpose == Purpose::Finish { thread.capacity.get() } else { thread.begin_capacity() };
        let has_room = |buffer: super::buffer::Buffer| buffer.length() as usize + size <= capacity as usize;
        thread.block().is_some_and(has_room) && depth <= thread.depth_limit() && !thread.shut.get()
    };
    if !fits() {
        thread.next_block(process, size, depth)?;
    }
    if fits() { Ok(()) } else { Err(Count::LostTooDeep) }
}

/// The time, never before the thread's last record.
fn read_clock(thread: &Thread, process: &Process) -> u64 {
    let now = process.clock.now();
    let back = thread.last_tick.get().saturating_sub(now);
    if back > JITTER {
        process.file.count(Count::ClockWentBack, 1);
        thread.skew.set(thread.skew.get().wrapping_add(back));
        thread.last_tick.set(now);
        for open in thread.open() {
            open.set(Open { start: open.get().start.wrapping_sub(back), ..open.get() });
        }
    }
    now.max(thread.last_tick.get())
}

/// Keeps the place of a push that was not recorded.
pub fn push_ghost(thread: &Thread, lane: NonZeroU32) {
    let depth = thread.depth();
    if depth == DEPTH || thread.overflow.get() > 0 {
        thread.overflow.set(thread.overflow.get().saturating_add(1));
        thread.end_limit.set(0);
    } else {
        thread.stack[depth + 1].set(Open { token: lane.get() | GHOST, name: 0, start: 0 });
        thread.set_depth(depth + 1);
    }
    // The entry took no bytes, so the limit no longer bounds the depth.
    thread.begin_limit.set(0);
}

/// The newest open range with this token or lane: its index in [`Thread::open`], and the recorded ones above it.
pub fn find_open(thread: &Thread, token: NonZeroU32) -> Option<(usize, u32)> {
    let open = thread.open();
    let ghost = token.get() | if token.get() & 1 == 0 { GHOST } else { 0 };
    let index = open.iter().rposition(|open| open.get().token == token.get() || open.get().token == ghost)?;
    Some((index, recorded_above(thread, index)))
}

/// How many recorded ranges are open above the one at this index of [`Thread::open`].
pub fn recorded_above(thread: &Thread, index: usize) -> u32 {
    thread.open()[index + 1..].iter().filter(|open| !open.get().is_ghost()).count() as u32
}

/// Takes an entry out of the stack.
pub fn remove_open(thread: &Thread, index: usize) {
    for pair in thread.open()[index..].windows(2) {
        pair[0].set(pair[1].get());
    }
    thread.set_depth(thread.depth() - 1);
}
