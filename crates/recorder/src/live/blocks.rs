//! A thread's blocks: writing one out, choosing the size of its buffers, and starting the next.
//!
//! Buffers start small, so that idle threads stay cheap, and grow so that busy ones drain seldom.
//!
//! The flight recorder may soon overwrite the block just written, and with it the only list of the thread's open
//! ranges. So there a thread has two buffers, starts one before it clears the other, and copies the inline names of
//! its open ranges across.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering::Relaxed;

use super::buffer::{Buffer, HEADS, NameText, Out};
use super::open_ranges::{INLINE_AT, Open};
use super::process::Process;
use super::sys;
use super::thread::Thread;
use crate::format::block::{self, Head};
use crate::format::{Count, record};
use crate::limits::{DEPTH, THREAD_NAME_BYTES};

/// The sizes that a busy thread's buffers grow through. Only the flight recorder starts with the first.
const SIZES: [usize; 4] = [512, 4 << 10, 32 << 10, 256 << 10];
/// The most that a block's first two records take with no range open.
const PROLOGUE: usize = 16 + THREAD_NAME_BYTES;
/// Bytes of a buffer for each open range. Its entry in the list takes 12.
const PER_OPEN_RANGE: usize = 32;

impl Thread {
    /// The buffer, if it holds a block. A block's `first_tick` is never 0.
    pub fn block(&self) -> Option<Buffer> {
        self.buffer.get().filter(|_| self.head.get().first_tick != 0)
    }

    /// The records in the buffer, to be used before the thread starts another block in it.
    pub fn records(&self) -> &[u8] {
        // SAFETY: the capacity is this buffer's. Its owner is here, and only writes past these records.
        self.buffer.get().map_or(&[], |buffer| unsafe { buffer.body(self.capacity.get()) })
    }

    /// How deep ranges may nest before the list of them needs a larger buffer.
    pub fn depth_limit(&self) -> usize {
        (self.capacity.get() as usize / PER_OPEN_RANGE).min(DEPTH)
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

    #[inline(always)]
    pub fn set_flag(&self, flag: u16) {
        self.flags.set(self.flags.get() | flag);
    }

    /// Copies the block to the file. If that fails, it stays the thread's block.
    fn write_out(&self, process: &Process, flags: u16) -> Result<(), Count> {
        self.deadline.set(0);
        if self.block().is_some() {
            let last_tick = self.last_tick.get().wrapping_add(self.skew.get());
            let head = Head { flags: self.flags.get() | flags, last_tick, ..self.head.get() };
            process.store(|file, shield| file.add_events(head, self.records(), shield))?;
            self.head.set(Head { first_tick: 0, ..self.head.get() });
        }
        Ok(())
    }

    /// Moves the block to the file, leaving the buffer empty.
    pub fn drain(&self, process: &Process, flags: u16) -> Result<(), Count> {
        self.write_out(process, flags).map(|()| self.buffer.get().map_or((), Buffer::clear))
    }

    /// Starts a new block with room for a record of `size` bytes and `depth` open ranges.
    pub fn next_block(&self, process: &Process, size: usize, depth: usize) -> Result<(), Count> {
        let (old, was_full) = (self.buffer.get(), self.records().len() > self.capacity.get() as usize / 2);
        let is_busy = was_full && self.block().is_some();
        // The flight recorder's next block is in another buffer, so these stay as they are.
        let old_records = if self.flight.get() { self.records() } else { &[] };
        self.write_out(process, 0)?;
        let open_names = self.open.as_slice().iter().filter_map(|open| inline_name(open.get(), old_records));
        let name_bytes = open_names.map(NameText::size).sum();
        let grown = self.grow(process, PROLOGUE + size, name_bytes, depth, is_busy)?;
        if !grown && self.flight.get() {
            self.buffer.swap(&self.spare);
        }
        self.start_block(process, old_records, size);
        if let Some(written) = old.filter(|_| grown || self.flight.get()) {
            written.clear();
        }
        Ok(())
    }

    /// Takes larger buffers if half of one does not hold `bytes` and `name_bytes`, or if the thread is busy and they
    /// are affordable. The other half is for the list of open ranges. Only the names may go without.
    fn grow(
        &self,
        process: &Process,
        bytes: usize,
        name_bytes: usize,
        depth: usize,
        is_busy: bool,
    ) -> Result<bool, Count> {
        let (flight, size_now) = (self.flight.get(), HEADS + self.capacity.get() as usize);
        let size_for = |bytes: usize| (HEADS + (2 * bytes).max(PER_OPEN_RANGE * depth)).next_power_of_two();
        let least = size_for(bytes).max(SIZES[usize::from(!flight)]);
        let half_ring = if flight { 1 << (process.file.ring_size / 2).ilog2() } else { usize::MAX };
        let most = half_ring.min(SIZES[SIZES.len() - 1]);
        if least > most {
            return Err(Count::LostTooDeep);
        }
        let mut size = size_for(bytes + name_bytes).clamp(least, most);
        if size <= size_now {
            match SIZES.into_iter().find(|&larger| larger > size_now) {
                Some(larger) if is_busy && is_affordable(process, larger) => size = larger,
                _ => return Ok(false),
            }
        }
        let create = || process.store(|file, shield| Buffer::create(size - HEADS, file, shield));
        match create().and_then(|first| Ok((first, flight.then(create).transpose()?))) {
            Ok((buffer, spare)) => {
                self.buffer.set(Some(buffer));
                self.spare.set(spare);
                self.capacity.set((size - HEADS) as u32);
                Ok(true)
            }
            Err(why) if least > size_now => Err(why),
            Err(_) => Ok(false),
        }
    }

    /// `size` bytes stay free for the first record.
    fn start_block(&self, process: &Process, old_records: &[u8], size: usize) {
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
        let names_end = (self.capacity.get() as usize / 2).saturating_sub(size);
        // SAFETY: the thread's name and the inline names end within the first half of the buffer. The list has no
        // more than `depth_limit` entries, which take less than the other.
        unsafe {
            buffer.start(head, |out| {
                self.write_name(out);
                self.copy_open_names(out, old_records, names_end);
                self.write_open_ranges(out);
            });
        }
    }

    fn write_name(&self, out: &mut Out) {
        let (chosen, kernel) = (self.name.get(), sys::thread_name());
        let is_chosen = !chosen.as_bytes().is_empty();
        let start = out.placeholder();
        out.word(is_chosen.into());
        out.text(if is_chosen {
            chosen.as_bytes()
        } else {
            kernel.split(|&byte| byte == 0).next().unwrap_or_default()
        });
        out.fill(start, |words| record::first_word(record::THREAD, false, words));
    }

    /// A name that is not copied gets the id 0. A reader then has it only from the range's begin.
    fn copy_open_names(&self, out: &mut Out, old_records: &[u8], end: usize) {
        for open in self.open.as_slice().iter().filter(|open| open.get().inline_at().is_some()) {
            let copy = inline_name(open.get(), old_records).and_then(|name| name.write(out, end));
            if copy.is_some() {
                self.set_flag(block::FLAG_NAMES);
            }
            open.set(Open { name: copy.map_or(0, |offset| INLINE_AT + offset), ..open.get() });
        }
    }

    fn write_open_ranges(&self, out: &mut Out) {
        let start = out.placeholder();
        let recorded = self.open.as_slice().iter().map(|open| open.get()).filter(|open| !open.is_ghost());
        for open in recorded.take(self.depth_limit()) {
            out.word(if open.inline_at().is_some() { record::INLINE_NAME } else { open.name });
            out.long(open.start.wrapping_add(self.skew.get()));
        }
        out.fill(start, |words| record::first_word(record::OPEN_RANGES, false, words));
    }
}

fn inline_name(open: Open, records: &[u8]) -> Option<NameText<'_>> {
    NameText::read(records, open.inline_at()?)
}

/// Whether a thread may have buffers of this size only to be faster.
///
/// In the flight recorder all such buffers together take no more than half the size of the ring, and no thread takes
/// more than a sixth of what is left of that.
fn is_affordable(process: &Process, size: usize) -> bool {
    let (file, pair) = (&process.file, 2 * size as u64);
    if file.ring_size == 0 {
        return size as u64 <= file.max_size / 16;
    }
    let spend = |spent: u64| (6 * pair <= file.ring_size / 2 - spent).then_some(spent + pair);
    process.spent_on_buffers.fetch_update(Relaxed, Relaxed, spend).is_ok()
}
