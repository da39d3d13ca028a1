//! The flight recorder's open tasks, which outlive the blocks that began them.
//!
//! They lie in hash tables that are mapped parts of the file. A task takes a free entry near its key's place in the
//! first table that has one. Each table is made when those before it are crowded, so few tasks take little room.
#![allow(unsafe_code)]

use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};

use super::once::Gate;
use super::process::Process;
use crate::format::block::{self, HEAD_SIZE, OpenTask, TaskName};
use crate::format::record::INLINE_NAME;
use crate::format::{Count, u64_at};
use crate::limits::OPEN_TASKS;

#[repr(C)]
struct Entry {
    /// An [`OpenTask`], whose first word is the key.
    task: [AtomicU64; OpenTask::SIZE / 8],
    name: [AtomicU64; size_of::<TaskName>() / 8],
}

/// How many entries each table has. None may be longer than a block, and together they have a good third more than
/// the limit, so that probing stays short up to it.
const ENTRIES: [usize; 6] = [256, 2048, 8192, 16_384, 32_000, 32_000];
const PROBES: usize = 32;

static_assertions::const_assert_eq!(size_of::<Entry>(), OpenTask::ENTRY_SIZE);
static_assertions::const_assert!(ENTRIES[5] * OpenTask::ENTRY_SIZE <= block::MAX_BODY as usize);
static_assertions::const_assert!(ENTRIES[3] + ENTRIES[4] + ENTRIES[5] > OPEN_TASKS);

pub struct OpenTasks {
    gates: [Gate; ENTRIES.len()],
    tables: [AtomicPtr<Entry>; ENTRIES.len()],
}

impl OpenTasks {
    pub fn new() -> Self {
        Self { gates: ENTRIES.map(|_| Gate::new()), tables: ENTRIES.map(|_| AtomicPtr::new(null_mut())) }
    }

    /// The entries of one table where `key` may be. `None` if the table has not been made.
    fn probe(&self, table: usize, key: u64) -> Option<impl Iterator<Item = &'static Entry>> {
        let first = std::ptr::NonNull::new(self.tables[table].load(Acquire))?;
        // SAFETY: a table has this many entries, is never unmapped, and any bytes are valid in it.
        let entries = unsafe { std::slice::from_raw_parts(first.as_ptr(), ENTRIES[table]) };
        let hash = key.wrapping_add(table as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32;
        let home = ((hash * (entries.len() - PROBES) as u64) >> 32) as usize;
        Some(entries[home..][..PROBES].iter())
    }

    fn entries_with(&self, key: u64) -> impl Iterator<Item = &'static Entry> {
        let probed = (0..ENTRIES.len()).map_while(move |table| self.probe(table, key)).flatten();
        probed.filter(move |entry| entry.task[0].load(Acquire) == key)
    }

    fn make_table(&self, table: usize, process: &Process) {
        self.gates[table].pass(|| {
            let size = HEAD_SIZE + ENTRIES[table] * size_of::<Entry>();
            if let Ok(head) = process.store(|file, shield| file.map_block(block::OPEN_TASKS, size, shield)) {
                // SAFETY: the entries follow the head, inside the mapping.
                self.tables[table].store(unsafe { head.add(HEAD_SIZE) }.cast().as_ptr(), Release);
            }
            true
        });
    }

    /// `name` is there if the task's is inline.
    pub fn add(&self, task: OpenTask, name: Option<TaskName>, process: &Process) {
        let take = |entry: &&Entry| {
            entry.task[0].load(Relaxed) == 0
                && entry.task[0].compare_exchange(0, OpenTask::FILLING, Acquire, Relaxed).is_ok()
        };
        let tables = (0..ENTRIES.len()).map_while(|table| {
            self.make_table(table, process);
            self.probe(table, task.key)
        });
        let Some(entry) = tables.flatten().find(take) else {
            return process.file.count(Count::UnkeptTask, 1);
        };
        if let Some(name) = name {
            for (field, bytes) in entry.name.iter().zip(name.0.chunks(8)) {
                field.store(u64_at(bytes, 0).unwrap_or(0), Relaxed);
            }
        }
        // The key goes last, so that whoever sees it sees the rest.
        for (field, word) in entry.task.iter().zip(task.encode()).rev() {
            field.store(word, Release);
        }
    }

    pub fn note_entered(&self, key: u64, tick: u64) {
        if let Some(entry) = self.entries_with(key).next() {
            entry.task[3].store(tick, Relaxed);
        }
    }

    /// The task, and its name if that is inline.
    pub fn get(&self, key: u64) -> Option<(OpenTask, Option<TaskName>)> {
        let entry = self.entries_with(key).next()?;
        let task = OpenTask::decode(entry.task.each_ref().map(|field| field.load(Relaxed)))?;
        let name = (task.name == INLINE_NAME).then(|| {
            let mut name = TaskName([0; size_of::<TaskName>()]);
            name.0.copy_from_slice(
                entry.name.each_ref().map(|field| field.load(Relaxed).to_le_bytes()).as_flattened(),
            );
            name
        });
        (task.key == key).then_some((task, name))
    }

    pub fn remove(&self, key: u64) {
        self.entries_with(key).any(|entry| entry.task[0].compare_exchange(key, 0, Release, Relaxed).is_ok());
    }
}
