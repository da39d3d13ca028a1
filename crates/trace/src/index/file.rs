//! The index of what one recorder wrote: its header, names, notes, and the blocks of each stream in order.
//!
//! That is all of a file, unless it has guests. Each of those is an [`IndexedFile`] of its own, with the same path.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rangemark_format::block::{BlockHead, OpenTask};
use rangemark_format::header::{self, Anchor, Header, LiveFields};
use rangemark_format::text::Lossy;
use rangemark_format::{Count, checksum, control};

use super::scan::read_at;
use crate::model::{Ending, NameId, Process};

/// The name that stands for those which a damaged file has lost.
pub(crate) const NAME_LOST: NameId = NameId(0);
/// In a file's map of ids: events of this name are in the trace already, from another file.
pub(crate) const HIDDEN: NameId = NameId(u32::MAX);

/// A block of events.
#[derive(Clone, Default)]
pub(crate) struct IndexedBlock {
    pub head: BlockHead,
    /// Where the body is.
    pub offset: u64,
    /// It is still in a thread's buffer, and so has no checksum.
    pub is_buffered: bool,
    /// The body, where a running writer may change the file's.
    pub copy: Option<Vec<u8>>,
    /// So many bytes at its start were in an earlier part of a followed trace.
    pub already_read: u32,
    /// The id of what its first word begins. Each word has an id, so ids need no counting.
    pub first_id: u64,
    /// Its inline names, in order.
    pub names: Vec<NameId>,
}

impl IndexedBlock {
    /// Puts the body into `body`; false if it is damaged.
    pub fn read(&self, file: &fs::File, body: &mut Vec<u8>) -> io::Result<bool> {
        if let Some(copy) = &self.copy {
            body.clear();
            body.extend_from_slice(copy);
            return Ok(true);
        }
        read_at(file, self.offset, self.head.length as usize, body)?;
        Ok(self.is_buffered || checksum(body) == self.head.body_sum)
    }
}

/// The blocks of one thread in one file; at least one.
#[derive(Default)]
pub(crate) struct IndexedStream {
    pub blocks: Vec<IndexedBlock>,
    pub tid: u32,
    pub first_tick: u64,
    pub last_tick: u64,
    /// The flags of all its blocks.
    pub flags: u16,
    pub thread_name: String,
    /// Whether the program chose that name. If not, it is the kernel's.
    pub is_name_chosen: bool,
}

/// A name that one thread gave to another.
#[derive(Clone)]
pub(crate) struct GivenThreadName {
    pub tid: u32,
    pub tick: u64,
    pub name: String,
}

/// How much of a file could not be read.
#[derive(Default)]
pub(crate) struct FileDamage {
    pub missing_blocks: u64,
    pub unreadable_bytes: u64,
    /// Missing from the end.
    pub cut_bytes: u64,
}

#[derive(Default)]
pub(crate) struct IndexedFile {
    pub path: PathBuf,
    /// Its process, as far as this file tells.
    pub about: Process,
    pub process_key: u64,
    pub boot_key: u64,
    pub is_format_1: bool,
    pub ticks_are_ns: bool,
    /// The writer may have been running while the file was indexed.
    pub is_growing: bool,
    pub is_flight_recorder: bool,
    pub counts_allocations: bool,
    /// The program gave some events times of its own, which may be far from those of their records.
    pub has_own_times: bool,
    /// The flight recorder has dropped old events.
    pub has_wrapped: bool,
    /// It has only what is new in a followed trace.
    pub is_part: bool,
    pub counts: [u64; Count::SLOTS],
    pub anchors: Vec<Anchor>,
    pub notes: Vec<String>,
    pub streams: Vec<IndexedStream>,
    /// What the flight recorder's tables hold. Their events have ids from `first_open_task_id` on.
    pub open_tasks: Vec<OpenTask>,
    pub first_open_task_id: u64,
    pub given_thread_names: Vec<GivenThreadName>,
    /// From the file's ids to the trace's.
    pub names: Vec<NameId>,
    /// By the file's id: the arguments in a block of fields. Most files have none, and then this is empty.
    pub shared_fields: Vec<Vec<u8>>,
    pub damage: FileDamage,
    /// Blocks of kinds that a later release has added.
    pub unknown_blocks: u64,
    /// An index into the trace's clocks.
    pub clock: usize,
    /// An index into the trace's processes.
    pub process: usize,
}

impl IndexedFile {
    pub(super) fn new(path: &Path, header: &Header<'_>) -> Self {
        let control_name = format!(".{:016x}.{}", header.process, control::EXTENSION);
        let about = Process {
            host: Lossy(header.host).into(),
            program: Lossy(header.program).into(),
            pid: header.pid,
            parent_pid: header.parent_pid,
            rank: header.rank,
            forked: header.flags & header::FLAG_FORKED != 0,
            imported: header.flags & header::FLAG_IMPORTED != 0,
            was_filtered: header.flags & header::FLAG_FILTERED != 0,
            control_file: path.with_file_name(control_name),
            ..Process::default()
        };
        Self {
            path: path.into(),
            about,
            process_key: header.process,
            boot_key: header.boot,
            is_format_1: header.is_format_1,
            ticks_are_ns: header.clock == header::CLOCK_NANOSECONDS,
            is_flight_recorder: header.ring_size > 0,
            ..Self::default()
        }
    }

    pub(super) fn read_live_fields(&mut self, fields: LiveFields<'_>) {
        if fields.has_state(header::STATE_EXITED) {
            self.about.ending = Ending::Exited;
        }
        self.about.was_paused = fields.has_state(header::STATE_PAUSED);
        self.counts_allocations = fields.has_state(header::STATE_COUNTS_ALLOCATIONS);
        self.has_own_times = fields.has_state(header::STATE_OWN_TIMES);
        self.counts = fields.counts();
        self.about.has_stopped = self.counts[Count::LostSizeLimit as usize] > 0
            || self.counts[Count::LostWriteFailed as usize] > 0;
        self.anchors.clear();
        for slot in 0..header::ANCHOR_SLOTS {
            if let Some(anchor) = fields.anchor(slot) {
                self.anchors.push(anchor);
            }
        }
    }

    /// From the first to the last tick that the file knows of.
    pub(super) fn ticks(&self) -> RangeInclusive<u64> {
        let mut first = u64::MAX;
        let mut last = 0;
        let mut include = |tick: u64| {
            first = first.min(tick);
            last = last.max(tick);
        };
        for anchor in &self.anchors {
            include(anchor.tick);
        }
        for stream in &self.streams {
            include(stream.first_tick);
            include(stream.last_tick);
        }
        first.min(last)..=last
    }

    /// Calls `visit` with each name that the file has, by id or inline.
    pub(super) fn visit_names(&mut self, visit: &mut dyn FnMut(&mut NameId)) {
        for name in &mut self.names {
            visit(name);
        }
        for stream in &mut self.streams {
            for block in &mut stream.blocks {
                for name in &mut block.names {
                    visit(name);
                }
            }
        }
    }

    /// Gives each word of its records an id, from `next_id` on. Returns the first id that is left.
    pub(super) fn number_records(&mut self, mut next_id: u64) -> u64 {
        for stream in &mut self.streams {
            for block in &mut stream.blocks {
                block.first_id = next_id;
                next_id += u64::from(block.head.length / 4);
            }
        }
        self.first_open_task_id = next_id;
        next_id + self.open_tasks.len() as u64
    }
}
