//! Room for one record in the thread's buffer, with the time: found at once, or made.
//!
//! A [`Room`] is for one type of record, and its size comes from that type. All words go through
//! [`Room::write`], which does not compile for more of them than the type has.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::num::NonZeroU32;
use std::sync::atomic::Ordering::Relaxed;

use super::args::Args;
use super::buffer::{Buffer, NameText, Out};
use super::clock::{self, Clock};
use super::names::Name;
use super::open_ranges::Open;
use super::process::Process;
use super::sys::KeepErrno;
use super::thread::{Busy, Thread};
use crate::format::block::{self, TaskName};
use crate::format::{Count, control, header, record};
use crate::limits::DEPTH;

/// A counter that steps back by more than this has been reset; less is a difference between cores.
const JITTER: u64 = 1 << 20;

/// A type of record.
pub trait Record {
    /// Its longest form, without arguments.
    type Words;
    /// Whether it needs a place among the open ranges.
    const NESTS: bool = false;
}

/// A range begins.
pub struct Begin;
/// The newest range ends.
pub struct End;
/// Any other timed record.
pub struct Timed;

impl Record for Begin {
    type Words = [u32; 2];
    const NESTS: bool = true;
}

impl Record for End {
    type Words = [u32; 1];
}

impl Record for Timed {
    type Words = [u32; 5];
}

/// The record that bridges a long gap.
type TimeWords = [u32; 3];

/// What a record does, which decides what may stop it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Begins something.
    Start,
    /// Adds arguments to something, even while paused.
    Annotate,
    /// Ends something, even while paused.
    Finish,
}

/// What must be in the file before a record can be understood.
#[derive(Clone, Copy, Default)]
pub struct Naming<'a> {
    /// Its name, or the scope of its inline name.
    pub entry: Option<&'a Name>,
    pub inline: Option<NameText<'a>>,
}

impl<'a> Naming<'a> {
    /// A task's inline name once more. Its scope is in the file already.
    pub fn repeating(name: &'a TaskName) -> Self {
        Self { entry: None, inline: Some(NameText { scope: name.scope(), text: name.text() }) }
    }
}

/// Holds only while the thread is busy, and is used up by writing one record.
pub struct Room<'a, R> {
    pub thread: &'a Thread,
    out: Out,
    delta: u32,
    pub now: u64,
    record: PhantomData<R>,
}

impl<'a, R: Record> Room<'a, R> {
    const SIZE: usize = size_of::<R::Words>();

    /// The fast path: a tick, four comparisons and no call.
    #[inline(always)]
    pub fn find(thread: &'a Busy, purpose: Purpose, args: Args<'_>) -> Option<Self> {
        let now = clock::counter();
        let delta = now.checked_sub(thread.last_tick.get())?;
        if now >= thread.deadline.get() {
            return None;
        }
        // SAFETY: the deadline is 0 unless the thread has a buffer and its pointers are set.
        let buffer = unsafe { thread.buffer.get().unwrap_unchecked() };
        let length = buffer.length();
        let limit =
            if purpose == Purpose::Finish && !R::NESTS { &thread.end_limit } else { &thread.begin_limit };
        let last_start =
            (limit.get() as usize).checked_sub(Self::SIZE).filter(|&last| length as usize <= last)?;
        // SAFETY: as above; the control page is never unmapped.
        if purpose == Purpose::Start && unsafe { &*thread.pause_state.get() }.load(Relaxed) == control::PAUSED
        {
            return None;
        }
        // SAFETY: the thread is busy, and no limit is above the buffer's capacity.
        let mut out = unsafe { buffer.out(length) };
        args.write_all(&mut out, last_start)?;
        Some(Self { thread, out, delta: delta as u32, now, record: PhantomData })
    }

    /// The slow path. `None` if the record is left out: paused, or counted as lost.
    #[inline(always)]
    pub fn make(
        thread: &'a Busy,
        process: &Process,
        purpose: Purpose,
        naming: Naming<'_>,
        args: Args<'_>,
    ) -> Option<Self> {
        let (out, delta, now) = make(thread, process, purpose, Self::SIZE, R::NESTS, naming, args)?;
        Some(Self { thread, out, delta, now, record: PhantomData })
    }

    /// Writes the record, and makes it part of the block.
    #[inline(always)]
    fn write<const WORDS: usize>(mut self, words: [u32; WORDS]) {
        const { assert!(size_of::<[u32; WORDS]>() <= Self::SIZE, "the record is longer than its type") };
        for word in words {
            self.out.word(word);
        }
        self.thread.last_tick.set(self.now);
        self.out.commit();
    }
}

impl Room<'_, Begin> {
    #[inline(always)]
    pub fn begin(self, name: u32, token: NonZeroU32) {
        let (delta, top) = (self.delta, self.thread.open.top.get().wrapping_add(1));
        // SAFETY: for a record that nests, `begin_limit` or `fit` has made sure of a free entry.
        unsafe { &*top }.set(Open { token: token.get(), name, start: self.now });
        self.thread.open.top.set(top);
        match record::short_begin(delta, name) {
            Some(word) => self.write([word]),
            None => self.write([delta << 2 | record::BEGIN, name]),
        }
    }
}

impl Room<'_, End> {
    /// Writes the end of the newest open range, if that has this token.
    #[inline(always)]
    pub fn end_newest(self, token: NonZeroU32) -> bool {
        let (delta, top) = (self.delta, self.thread.open.top.get());
        // SAFETY: a thread that has room has `top` pointing at an entry.
        let matches = unsafe { &*top }.get().token == token.get();
        if matches {
            // The lowest entry has token 0, so this stays among them.
            self.thread.open.top.set(top.wrapping_sub(1));
            self.write([delta << 2 | record::END]);
        }
        matches
    }
}

impl Room<'_, Timed> {
    /// Writes the end of the range that has `newer` recorded ones open above it.
    pub fn end(self, newer: u32) {
        if newer > 0 {
            self.thread.set_flag(block::FLAG_CROSSED);
            return self.with_word(record::END_BELOW, newer);
        }
        let delta = self.delta;
        self.write([delta << 2 | record::END]);
    }

    #[inline(always)]
    pub fn with_word(self, kind: u32, word: u32) {
        self.write_other(kind, [0, 0, word]);
    }

    #[inline(always)]
    pub fn with_key(self, kind: u32, key: u64) {
        self.thread.set_flag(block::FLAG_KEYED);
        match halves(key) {
            [low, 0] => self.write_other(kind, [0, 0, low]),
            [low, high] => self.write_other(kind, [0, 0, low, high]),
        }
    }

    #[inline(always)]
    pub fn open(self, named: u32, key: u64) {
        self.thread.set_flag(block::FLAG_KEYED);
        match halves(key) {
            [low, 0] => self.write_other(record::OPEN, [0, 0, named, low]),
            [low, high] => self.write_other(record::OPEN, [0, 0, named, low, high]),
        }
    }

    /// Fills in the first two words: the type with the length, and the time.
    #[inline(always)]
    fn write_other<const WORDS: usize>(self, kind: u32, mut words: [u32; WORDS]) {
        (words[0], words[1]) = (record::first_word(kind, true, WORDS - 1), self.delta);
        self.write(words);
    }
}

#[inline(always)]
fn halves(long: u64) -> [u32; 2] {
    [long as u32, (long >> 32) as u32]
}

/// [`Room::make`], compiled once. Gives the writer, the ticks since the last record, and the time.
#[inline(never)]
fn make(
    thread: &Thread,
    process: &Process,
    purpose: Purpose,
    record_size: usize,
    nests: bool,
    naming: Naming<'_>,
    args: Args<'_>,
) -> Option<(Out, u32, u64)> {
    if purpose == Purpose::Start && process.file.control.is_paused() {
        process.file.set_state(header::STATE_PAUSED);
        return None;
    }
    let _errno = KeepErrno::new();
    let defined = naming.entry.map_or(Ok(()), |name| name.define(process));
    let (name_size, args_size) = (naming.inline.map_or(0, NameText::size), args.prepare(process));
    let size = size_of::<TimeWords>() + name_size + args_size + record_size;
    let buffer = match defined.and_then(|()| fit(thread, process, purpose, size, nests)) {
        Ok(buffer) => buffer,
        Err(why) => {
            let count = match purpose {
                Purpose::Start => why,
                Purpose::Annotate => Count::CutText,
                Purpose::Finish => Count::LostEnd,
            };
            process.file.count(count, 1);
            return None;
        }
    };
    // An anchor takes a while, so it goes outside the range.
    let mut now = read_clock(thread, process);
    let is_anchor_due = process.is_anchor_due(now);
    let deadline = process.next_deadline(now);
    if is_anchor_due && purpose != Purpose::Finish {
        now = read_clock(thread, process);
    }
    let length = buffer.length().min(thread.capacity.get() - size as u32);
    // SAFETY: the thread is busy, and the line above keeps all that follows inside the buffer.
    let mut out = unsafe { buffer.out(length) };
    let mut delta = now - thread.last_tick.get();
    if delta >= record::MAX_DELTA {
        let [low, high] = halves(now.wrapping_add(thread.skew.get()));
        let words: TimeWords = [record::first_word(record::TIME, false, 2), low, high];
        words.into_iter().for_each(|word| out.word(word));
        delta = 0;
    }
    if let Some(name) = naming.inline {
        let end = out.offset() + name_size;
        thread.inline_at.set(name.write(&mut out, end)?);
        thread.set_flag(block::FLAG_NAMES);
    }
    args.write_within(&mut out, args_size);
    // Each begin takes four bytes or more, so a limit on the length also bounds the depth.
    let spare_depth = thread.depth_limit().saturating_sub(thread.open.len()) as u32;
    let limits = (thread.begin_capacity().min(length + 4 * spare_depth), thread.capacity.get());
    let (begin_limit, end_limit) = if thread.overflow.get() == 0 { limits } else { (0, 0) };
    thread.begin_limit.set(begin_limit);
    thread.end_limit.set(end_limit);
    thread.deadline.set(if process.clock == Clock::Counter { deadline } else { 0 });
    Some((out, delta as u32, now))
}

/// Sees to it that the thread has a block with `size` bytes free.
fn fit(
    thread: &Thread,
    process: &Process,
    purpose: Purpose,
    size: usize,
    nests: bool,
) -> Result<Buffer, Count> {
    let depth = if nests { thread.open.len() + 1 } else { 0 };
    if depth > DEPTH || nests && thread.overflow.get() > 0 {
        return Err(Count::LostTooDeep);
    }
    let block_with_room = || {
        let capacity =
            if purpose == Purpose::Finish { thread.capacity.get() } else { thread.begin_capacity() };
        let is_usable = depth <= thread.depth_limit() && !thread.shut.get();
        thread.block().filter(|buffer| is_usable && buffer.length() as usize + size <= capacity as usize)
    };
    if let Some(buffer) = block_with_room() {
        return Ok(buffer);
    }
    thread.next_block(process, size, depth)?;
    block_with_room().ok_or(Count::LostTooDeep)
}

/// The time, never before the thread's last record.
fn read_clock(thread: &Thread, process: &Process) -> u64 {
    let now = process.clock.now();
    let back = thread.last_tick.get().saturating_sub(now);
    if back > JITTER {
        process.file.count(Count::ClockWentBack, 1);
        thread.skew.set(thread.skew.get().wrapping_add(back));
        thread.last_tick.set(now);
        for open in thread.open.as_slice() {
            open.set(Open { start: open.get().start.wrapping_sub(back), ..open.get() });
        }
    }
    now.max(thread.last_tick.get())
}
