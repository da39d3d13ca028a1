//! The flight recorder's open tasks, which outlive the blocks that began them.
//!
//! They lie in hash tables that are mapped parts of the file. A task takes a free entry near its key's place in the
//! first table that has one. Each table is made when those before it are crowded, so few tasks take little room.
//!
//! An entry's key is its state: 0 when it is free, [`OpenTask::FILLING`] while one thread fills it, and then the task's
//! key. That is stored last, so whoever sees it, in this process or in a reader, sees the rest.
#![allow(unsafe_code)]

use std::ptr::NonNull;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use rangemark_format::block::{self, OpenTask, TaskName};
use rangemark_format::limits::OPEN_TASKS;
use rangemark_format::record::INLINE_NAME;

use crate::sync::{OnceValue, store_bytes};

/// The words of an [`OpenTask`], and then a [`TaskName`].
#[repr(C)]
struct TaskEntry {
    key: AtomicU64,
    about: AtomicU64,
    start_tick: AtomicU64,
    entered_tick: AtomicU64,
    name: [AtomicU64; size_of::<TaskName>() / 8],
}

const FREE: u64 = 0;
const TABLES: usize = 6;
/// How many entries each table has. None may be longer than a block, and together they have a good third more than
/// the limit, so that probing stays short up to it.
const TABLE_ENTRIES: [usize; TABLES] = [256, 2048, 8192, 16_384, 32_000, 32_000];
/// How many entries of each table a key may be in.
const PROBES: usize = 32;

const _: () = assert!(size_of::<TaskEntry>() == OpenTask::ENTRY_SIZE);
const _: () = assert!(TABLE_ENTRIES[5] * OpenTask::ENTRY_SIZE <= block::MAX_BODY as usize);
const _: () = assert!(TABLE_ENTRIES[3] + TABLE_ENTRIES[4] + TABLE_ENTRIES[5] > OPEN_TASKS);

/// A copy of an entry.
pub(crate) struct KeptTask {
    pub task: OpenTask,
    /// It is there if the task's name is inline.
    pub name: Option<TaskName>,
}

pub(crate) struct OpenTaskTables {
    /// One that could not be made is `None` for good.
    tables: [OnceValue<Option<&'static [TaskEntry]>>; TABLES],
}

impl OpenTaskTables {
    pub fn new() -> Self {
        Self { tables: [const { OnceValue::new(None) }; TABLES] }
    }

    /// False if there is no room for the task.
    ///
    /// # Safety
    /// `map_table` must give the body of a new block of the size that it is told, aligned and mapped for good.
    pub unsafe fn add(&self, kept: &KeptTask, map_table: impl Fn(usize) -> Option<NonNull<u8>>) -> bool {
        for (number, &entries) in TABLE_ENTRIES.iter().enumerate() {
            let table = self.tables[number].get_or_fill(|table| {
                if let Some(body) = map_table(entries * size_of::<TaskEntry>()) {
                    // SAFETY: the body has room for that many entries for good, and any bytes are valid in them.
                    *table = Some(unsafe { std::slice::from_raw_parts(body.cast().as_ptr(), entries) });
                }
            });
            let Some(Some(table)) = table else { break };
            for entry in candidates(table, number, kept.task.key) {
                if entry.claim() {
                    entry.fill(kept);
                    return true;
                }
            }
        }
        false
    }

    fn find(&self, key: u64) -> Option<&'static TaskEntry> {
        for number in 0..TABLES {
            let Some(Some(table)) = self.tables[number].get() else { break };
            for entry in candidates(table, number, key) {
                // Pairs with the last store of `fill`.
                if entry.key.load(Acquire) == key {
                    return Some(entry);
                }
            }
        }
        None
    }

    pub fn note_entered(&self, key: u64, tick: u64) {
        if let Some(entry) = self.find(key) {
            entry.entered_tick.store(tick, Relaxed);
        }
    }

    pub fn get(&self, key: u64) -> Option<KeptTask> {
        let kept = self.find(key)?.read()?;
        // Another thread may have closed the task, and given the entry to a new one.
        if kept.task.key == key { Some(kept) } else { None }
    }

    /// Removes one task with this key, if there is any.
    pub fn remove(&self, key: u64) {
        while let Some(entry) = self.find(key) {
            if entry.key.compare_exchange(key, FREE, Release, Relaxed).is_ok() {
                return;
            }
        }
    }
}

/// The entries of the table with this number where `key` may be.
fn candidates(table: &[TaskEntry], number: usize, key: u64) -> &[TaskEntry] {
    let hash = key.wrapping_add(number as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32;
    let first = ((hash * (table.len() - PROBES) as u64) >> 32) as usize;
    &table[first..first + PROBES]
}

impl TaskEntry {
    fn claim(&self) -> bool {
        // Pairs with the release in `remove`, so that the last task's readers are done.
        self.key.load(Relaxed) == FREE
            && self.key.compare_exchange(FREE, OpenTask::FILLING, Acquire, Relaxed).is_ok()
    }

    fn fill(&self, kept: &KeptTask) {
        if let Some(name) = &kept.name {
            store_bytes(&self.name, &name.0);
        }
        let [key, about, start_tick, entered_tick] = kept.task.encode();
        self.about.store(about, Relaxed);
        self.start_tick.store(start_tick, Relaxed);
        self.entered_tick.store(entered_tick, Relaxed);
        self.key.store(key, Release);
    }

    fn read(&self) -> Option<KeptTask> {
        let task = OpenTask::decode([
            self.key.load(Relaxed),
            self.about.load(Relaxed),
            self.start_tick.load(Relaxed),
            self.entered_tick.load(Relaxed),
        ])?;
        if task.name != INLINE_NAME {
            return Some(KeptTask { task, name: None });
        }
        let mut name = TaskName([0; size_of::<TaskName>()]);
        for index in 0..self.name.len() {
            name.0[8 * index..8 * index + 8].copy_from_slice(&self.name[index].load(Relaxed).to_ne_bytes());
        }
        Some(KeptTask { task, name: Some(name) })
    }
}
