//! A thread's blocks: writing one out, choosing the size of its buffers, and starting the next.
//!
//! Each block starts with the thread's name and a list of its open ranges, so that it can be read alone. The list may
//! take half of the buffer, and all that comes before it the other half, together with the first record.
//!
//! Buffers start small, so that idle threads stay cheap, and grow so that busy ones are written out seldom.
//!
//! The flight recorder may soon overwrite the block just written, and with it the only list of the thread's open
//! ranges. So there a thread has two buffers, starts one before it clears the other, and copies the inline names of
//! its open ranges across.
#![allow(unsafe_code)]

use rangemark_format::block::{self, BlockHead};
use rangemark_format::limits::{DEPTH, THREAD_NAME_BYTES};
use rangemark_format::record::{
    self, EMPTY_LIST_SIZE, InlineName, ListRecord, ListedRange, NAME_NOT_REPEATED, Record, RecordPosition,
    ThreadName,
};
use rangemark_format::{Count, Encoder};

use super::range_stack::{OpenRangeEntry, StackName};
use super::state::ThreadState;
use crate::bytes::before_first;
use crate::file::{BufferCursor, ThreadBuffer};
use crate::process::ProcessState;
use crate::sync::add_within;
use crate::sys;

/// The size of a thread's first buffer, heads included.
const MIN_BUFFER: usize = 4 << 10;
/// The same in the flight recorder, whose size is bounded.
const MIN_FLIGHT_BUFFER: usize = 512;
const MEDIUM_BUFFER: usize = 32 << 10;
const MAX_BUFFER: usize = 256 << 10;

/// The most that a block's first two records take with no range open.
const MAX_PROLOGUE: usize =
    ThreadName { is_chosen: true, text: &[0; THREAD_NAME_BYTES] }.size() + EMPTY_LIST_SIZE;
/// Bytes of a buffer for each open range.
const BYTES_PER_OPEN_RANGE: usize = 32;

const _: () = assert!(2 * ListedRange::SIZE <= BYTES_PER_OPEN_RANGE);

/// What the next block must hold.
struct BlockNeeds {
    /// The prologue and the first record.
    bytes: usize,
    /// The inline names of the open ranges, which may go without.
    name_bytes: usize,
    /// How many ranges will be open.
    depth: usize,
    /// Whether the last block was well filled, so that a larger buffer would pay.
    is_busy: bool,
}

impl ThreadState {
    /// The buffer, if it holds a block that has not been written out.
    pub fn current_block(&self) -> Option<ThreadBuffer> {
        if self.head.get().first_tick == 0 { None } else { self.buffer.get() }
    }

    /// The records in the buffer. They must not be used after the thread has started another block in it.
    fn records(&self) -> &[u8] {
        let Some(buffer) = self.buffer.get() else { return &[] };
        // SAFETY: the capacity is this buffer's, and only this thread resets it.
        unsafe { buffer.records(self.capacity.get()) }
    }

    /// The text of a name that is inline in the current block.
    pub fn inline_name(&self, name: StackName) -> Option<InlineName<'_>> {
        read_inline_name(self.records(), name)
    }

    /// How deep ranges may nest before the list of them needs a larger buffer.
    pub fn depth_limit(&self) -> usize {
        DEPTH.min(self.capacity.get() as usize / BYTES_PER_OPEN_RANGE)
    }

    /// The length up to which anything but ends may fill the block. The rest is kept for ends, so that those seldom
    /// wait for a write, and are still recorded after recording has stopped.
    pub fn begin_capacity(&self) -> u32 {
        self.capacity.get() - self.capacity.get() / 16
    }

    /// Lets nothing more into the block.
    pub fn close_block(&self) {
        self.is_block_closed.set(true);
        self.disable_fast_path();
    }

    /// Copies the block to the file, with these flags added. If that fails, it stays the thread's block.
    fn write_out(&self, process: &ProcessState, flags: u16) -> Result<(), Count> {
        self.disable_fast_path();
        if self.current_block().is_some() {
            let head = self.head.get();
            let flags = self.block_flags.get() | flags;
            let last_tick = self.tick_in_file(self.last_tick.get());
            process.add_block(BlockHead { flags, last_tick, ..head }, self.records())?;
            self.head.set(BlockHead { first_tick: 0, ..head });
        }
        Ok(())
    }

    /// Moves the block to the file, with these flags added, and leaves the buffer empty.
    pub fn drain(&self, process: &ProcessState, flags: u16) -> Result<(), Count> {
        self.write_out(process, flags)?;
        if let Some(buffer) = self.buffer.get() {
            buffer.clear();
        }
        Ok(())
    }

    /// Starts a new block with room for a record of `record_size` bytes, after which `depth` ranges will be open.
    pub fn next_block(&self, process: &ProcessState, record_size: usize, depth: usize) -> Result<(), Count> {
        let is_flight_recorder = self.is_flight_recorder.get();
        let old_buffer = self.buffer.get();
        let is_busy =
            self.current_block().is_some() && self.records().len() > self.capacity.get() as usize / 2;
        // The flight recorder's next block is in another buffer, so these stay as they are.
        let old_records = if is_flight_recorder { self.records() } else { &[] };
        self.write_out(process, 0)?;

        let mut needs = BlockNeeds { bytes: MAX_PROLOGUE + record_size, name_bytes: 0, depth, is_busy };
        for range in self.ranges.as_slice() {
            if let Some(name) = read_inline_name(old_records, range.get().name) {
                needs.name_bytes += name.size();
            }
        }
        let has_grown = self.grow(process, &needs)?;
        if is_flight_recorder && !has_grown {
            self.buffer.set(self.spare_buffer.replace(old_buffer));
        }
        self.start_block(process, old_records, record_size);
        match old_buffer {
            Some(old_buffer) if has_grown || is_flight_recorder => old_buffer.clear(),
            _ => {}
        }
        Ok(())
    }

    /// Takes larger buffers if the next block needs them, or if the thread is busy and they are affordable. Says
    /// whether it did.
    fn grow(&self, process: &ProcessState, needs: &BlockNeeds) -> Result<bool, Count> {
        let mut min_size = buffer_size(needs.bytes, needs.depth);
        let mut max_size = MAX_BUFFER;
        if self.is_flight_recorder.get() {
            min_size = min_size.max(MIN_FLIGHT_BUFFER);
            // The ring must hold two blocks.
            while max_size as u64 > process.file.ring_size / 2 {
                max_size /= 2;
            }
        } else {
            min_size = min_size.max(MIN_BUFFER);
        }
        if min_size > max_size {
            return Err(Count::LostTooDeep);
        }

        let size_now = ThreadBuffer::OVERHEAD + self.capacity.get() as usize;
        let mut size = buffer_size(needs.bytes + needs.name_bytes, needs.depth).max(min_size).min(max_size);
        if size <= size_now {
            match next_larger(size_now) {
                Some(larger) if needs.is_busy && take_from_budget(process, larger) => size = larger,
                _ => return Ok(false),
            }
        }
        match self.replace_buffers(process, size) {
            Ok(()) => Ok(true),
            Err(_) if size_now >= min_size => Ok(false),
            Err(counter) => Err(counter),
        }
    }

    /// The old ones stay in the file, unused.
    fn replace_buffers(&self, process: &ProcessState, size: usize) -> Result<(), Count> {
        let buffer = create_buffer(process, size)?;
        let spare = if self.is_flight_recorder.get() { Some(create_buffer(process, size)?) } else { None };
        self.buffer.set(Some(buffer));
        self.spare_buffer.set(spare);
        self.capacity.set((size - ThreadBuffer::OVERHEAD) as u32);
        Ok(())
    }

    /// `record_size` bytes stay free for the first record.
    fn start_block(&self, process: &ProcessState, old_records: &[u8], record_size: usize) {
        let Some(buffer) = self.buffer.get() else { return };
        let now = process.clock.now_with_boot_ns();
        let is_exact = now.tick >= self.last_tick.get() && self.skew.get() == 0;
        self.last_tick.set(now.tick.max(self.last_tick.get()));
        let head = BlockHead {
            sequence: self.head.get().sequence + 1,
            first_tick: self.tick_in_file(self.last_tick.get()).max(1),
            boot_ns: if is_exact { now.ns } else { 0 },
            ..self.head.get()
        };
        self.head.set(head);
        self.block_flags.set(0);
        self.is_block_closed.set(false);
        // The block before this one may be lost, so its first record has the running totals.
        self.next_cpu_tick.set(0);
        self.written_allocations.set(0);

        buffer.reset(&head);
        // SAFETY: the buffer is this thread's. The thread's name and the inline names end within its first half, and
        // the list has no more than `depth_limit` entries, which take less than the other.
        let mut cursor = unsafe { buffer.cursor(0) };
        self.write_thread_name(&mut cursor);
        let names_end = (self.capacity.get() as usize / 2).saturating_sub(record_size);
        self.copy_inline_names(&mut cursor, old_records, names_end);
        self.write_open_ranges(&mut cursor);
        cursor.commit();
        buffer.publish(&head);
    }

    fn write_thread_name(&self, cursor: &mut BufferCursor) {
        let chosen = self.name.get();
        if chosen.as_bytes().is_empty() {
            ThreadName { is_chosen: false, text: before_first(&sys::thread_name(), 0) }.write(cursor);
        } else {
            ThreadName { is_chosen: true, text: chosen.as_bytes() }.write(cursor);
        }
    }

    /// Repeats the inline names of the open ranges, up to the offset `end`. A reader has one that is not repeated only
    /// from its range's begin.
    fn copy_inline_names(&self, cursor: &mut BufferCursor, old_records: &[u8], end: usize) {
        for entry in self.ranges.as_slice() {
            let range = entry.get();
            if range.name.inline_offset().is_none() {
                continue;
            }
            let offset = cursor.offset();
            let name = match read_inline_name(old_records, range.name) {
                Some(inline) if offset + inline.size() <= end => {
                    inline.write(cursor);
                    self.add_block_flags(block::FLAG_NAMES);
                    StackName::inline_at(offset as u32)
                }
                _ => StackName::with_id(NAME_NOT_REPEATED),
            };
            entry.set(OpenRangeEntry { name: name.of_poll(range.name.is_poll()), ..range });
        }
    }

    fn write_open_ranges(&self, cursor: &mut BufferCursor) {
        let list = ListRecord::open_ranges(cursor);
        let mut room = self.depth_limit();
        for entry in self.ranges.as_slice() {
            let range = entry.get();
            if range.is_recorded() && room > 0 {
                ListedRange { name: range.name.id(), start_tick: self.tick_in_file(range.start_tick) }
                    .write(cursor);
                room -= 1;
            }
        }
        list.finish(cursor);
    }
}

fn read_inline_name(records: &[u8], name: StackName) -> Option<InlineName<'_>> {
    let position = RecordPosition { offset: name.inline_offset()? as usize, tick: 0 };
    match record::decode(records, position) {
        Some((Record::InlineName(inline), _)) => Some(inline),
        _ => None,
    }
}

/// The size of a buffer whose first half holds `bytes`, and whose second lists `depth` open ranges.
fn buffer_size(bytes: usize, depth: usize) -> usize {
    (ThreadBuffer::OVERHEAD + (2 * bytes).max(BYTES_PER_OPEN_RANGE * depth)).next_power_of_two()
}

/// The next of the sizes that a busy thread's buffers grow through.
fn next_larger(size: usize) -> Option<usize> {
    match size {
        ..MIN_BUFFER => Some(MIN_BUFFER),
        MIN_BUFFER..MEDIUM_BUFFER => Some(MEDIUM_BUFFER),
        MEDIUM_BUFFER..MAX_BUFFER => Some(MAX_BUFFER),
        MAX_BUFFER.. => None,
    }
}

fn create_buffer(process: &ProcessState, size: usize) -> Result<ThreadBuffer, Count> {
    let body = process.map_block(block::BUFFER, size - block::HEAD_SIZE)?;
    // SAFETY: it is the body of a new block of that kind, and even the smallest is longer than a head.
    Ok(unsafe { ThreadBuffer::at(body) })
}

/// Whether a thread may have buffers of this size only to be faster. If so, they are charged.
///
/// In the flight recorder all such buffers together take no more than half the size of the ring, and no thread takes
/// more than a sixth of what is left of that.
fn take_from_budget(process: &ProcessState, size: usize) -> bool {
    let file = &process.file;
    if file.ring_size == 0 {
        return size as u64 <= file.max_size / 16;
    }
    let both_buffers = 2 * size as u64;
    let limit = (file.ring_size / 2).saturating_sub(5 * both_buffers);
    add_within(&process.optional_buffer_bytes, both_buffers, limit).is_some()
}
