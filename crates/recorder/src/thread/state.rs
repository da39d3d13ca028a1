//! The state of one recording thread.

use std::cell::Cell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rangemark_format::block::{self, BlockHead};
use rangemark_format::limits::{TAGGED_DEPTH, THREAD_NAME_BYTES};
use rangemark_format::text::Text;

use super::range_stack::{OpenRangeEntry, OpenRangeStack};
use crate::file::ThreadBuffer;
use crate::process::ProcessState;

/// Only its own thread uses it. It lives in memory that a fork zeroes, since a raw `clone` runs no handler that could
/// reset it. All zeros is valid, and is not free, so the fast path needs no other test for a fork.
///
/// What the fast path uses comes last, next to the oldest open ranges.
#[repr(C, align(64))]
pub(crate) struct ThreadState {
    /// Ranges that the program gave an id, each in the place for its depth. One that has ended matches nothing.
    pub tags: [Cell<RangeTag>; TAGGED_DEPTH],
    /// The name that the program chose, or nothing.
    pub name: Cell<Text<{ THREAD_NAME_BYTES + 1 }>>,
    /// The head of the newest block. Its `first_tick` is 0 once that has been written out.
    pub head: Cell<BlockHead>,
    /// Added to ticks in the file, to make up for backward jumps of the counter.
    pub skew: Cell<u64>,
    /// The flight recorder's second buffer.
    pub spare_buffer: Cell<Option<ThreadBuffer>>,
    /// Its place in the pool.
    pub slot: Cell<usize>,
    /// `None` in a forked child, until the thread attaches there.
    pub process: Cell<Option<&'static ProcessState>>,
    /// Bytes for records in each buffer.
    pub capacity: Cell<u32>,
    /// Pushes on lanes that found `ranges` full. Their pops come first, and end nothing.
    pub excess_pushes: Cell<u32>,
    /// Nothing more may go into this block.
    pub is_block_closed: Cell<bool>,
    /// How often the thread's exit has been put off, to let other destructors end its ranges.
    pub exit_rounds: Cell<u8>,
    /// The first record from this tick on has the thread's CPU time.
    pub next_cpu_tick: Cell<u64>,
    /// Whether it read the clock when that was last due.
    pub may_skip_cpu: Cell<bool>,
    /// What `deadline` would be, if no allocation had made it 0.
    pub deadline_but_for_allocations: Cell<u64>,
    /// The count of calls in the block's last record of allocations, or 0.
    pub written_allocations: Cell<u64>,
    /// The next key of its batch for links. They have their own, so that a reader's table of them is dense.
    pub next_link_key: Cell<u64>,
    /// The next key of the thread's batch.
    pub next_key: Cell<u64>,
    /// False while an annotation is under way, so that one in a signal handler leaves this state alone.
    pub is_free: AtomicBool,
    pub is_flight_recorder: Cell<bool>,
    /// The flags that the block's records call for.
    pub block_flags: Cell<u16>,
    /// The token of the newest range that is not on a lane.
    pub serial: Cell<u32>,
    /// The fast path works before this tick. It is 0 unless `buffer` and `ranges` are ready for use.
    pub deadline: Cell<u64>,
    /// The time of the last record, from which the next counts.
    pub last_tick: Cell<u64>,
    pub buffer: Cell<Option<ThreadBuffer>>,
    /// The length up to which the fast path may fill the block with anything but ends. It is low enough that `ranges`
    /// cannot overflow first.
    pub begin_limit: Cell<usize>,
    /// The same for ends. Neither is above `capacity`.
    pub end_limit: Cell<usize>,
    pub ranges: OpenRangeStack,
}

/// An id that the program gave to an open range. The token and the start tell the range from any other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct RangeTag {
    id: u64,
    start_tick: u64,
    token: u32,
}

impl RangeTag {
    pub fn new(id: u64, range: OpenRangeEntry) -> Self {
        Self { id, start_tick: range.start_tick, token: range.token }
    }
}

impl ThreadState {
    /// Makes it that of a new thread. It keeps the buffers of the slot's last owner.
    pub(super) fn reset(&self, process: &'static ProcessState, slot: usize, tid: u32) {
        let stream = process.streams.fetch_add(1, Relaxed) + 1;
        let now = process.clock.now();
        self.head.set(BlockHead { kind: block::EVENTS, tid, stream, ..BlockHead::default() });
        self.process.set(Some(process));
        self.is_flight_recorder.set(process.file.ring_size > 0);
        self.slot.set(slot);
        self.ranges.clear();
        self.excess_pushes.set(0);
        self.skew.set(0);
        self.exit_rounds.set(0);
        self.name.set(Text::new());
        self.last_tick.set(now);
        // Serial numbers start anywhere, so that a range from before a fork matches none of the child's.
        self.serial.set((now as u32).wrapping_mul(0x9E37_79B9));
    }

    /// What the file has for a tick of the process's clock.
    pub fn tick_in_file(&self, tick: u64) -> u64 {
        tick.wrapping_add(self.skew.get())
    }

    #[inline(always)]
    pub fn add_block_flags(&self, flags: u16) {
        self.block_flags.set(self.block_flags.get() | flags);
    }

    /// Sends the thread's next record to the slow path.
    pub fn disable_fast_path(&self) {
        self.set_deadline(0);
    }

    pub fn set_deadline(&self, tick: u64) {
        self.deadline_but_for_allocations.set(tick);
        self.deadline.set(tick);
    }
}
