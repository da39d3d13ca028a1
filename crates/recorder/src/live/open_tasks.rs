//! The flight recorder's table of open tasks, which outlive the blocks that began them.
#![allow(unsafe_code)]

use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};

use super::once::Gate;
use super::process::Process;
use super::sys;
use crate::format::Count;
use crate::format::block::{self, HEAD_SIZE, OpenTask};
use crate::limits::OPEN_TASKS;

type Entry = [AtomicU64; 4];
/// A quarter more than the limit, so that probing stays short up to it.
const ENTRIES: usize = OPEN_TASKS / 4 * 5;
const PROBES: usize = 1024;

pub struct OpenTasks {
    gate: Gate,
    table: AtomicPtr<[Entry; ENTRIES]>,
}

impl OpenTasks {
    pub fn new() -> Self {
        Self { gate: Gate::new(), table: AtomicPtr::new(null_mut()) }
    }

    /// The entries where `key` may be.
    fn probe(&self, key: u64) -> impl Iterator<Item = &'static Entry> {
        // SAFETY: null, or a mapping that is never unmapped and for which any bytes are valid.
        let table = unsafe { self.table.load(Acquire).as_ref() };
        let home = (key.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) as usize;
        table
            .into_iter()
            .flat_map(move |table| (0..PROBES).map(move |probe| &table[(home + probe) % ENTRIES]))
    }

    /// Adds a task. The table is made for the first, so that programs without tasks do not pay for it.
    pub fn add(&self, task: OpenTask, process: &Process) {
        self.gate.pass(|| {
            let size = (HEAD_SIZE + ENTRIES * OpenTask::SIZE).next_multiple_of(sys::page_size());
            if let Ok(head) = process.store(|file, shield| file.map_block(block::OPEN_TASKS, size, shield)) {
                // SAFETY: the entries follow the head, inside the mapping.
                self.table.store(unsafe { head.add(HEAD_SIZE) }.cast().as_ptr(), Release);
            }
            true
        });
        let take = |entry: &&Entry| {
            entry[0].load(Relaxed) == 0
                && entry[0].compare_exchange(0, OpenTask::FILLING, Acquire, Relaxed).is_ok()
        };
        let Some(entry) = self.probe(task.key).find(take) else {
            return process.file.count(Count::UnkeptTask, 1);
        };
        // The key goes last, so that whoever sees it sees the rest.
        for (field, word) in entry.iter().zip(task.encode()).rev() {
            field.store(word, Release);
        }
    }

    pub fn note_entered(&self, key: u64, tick: u64) {
        if let Some(entry) = self.probe(key).find(|entry| entry[0].load(Acquire) == key) {
            entry[3].store(tick, Relaxed);
        }
    }

    pub fn get(&self, key: u64) -> Option<OpenTask> {
        let entry = self.probe(key).find(|entry| entry[0].load(Acquire) == key)?;
        OpenTask::decode(entry.each_ref().map(|field| field.load(Relaxed))).filter(|task| task.key == key)
    }

    pub fn remove(&self, key: u64) {
        self.probe(key).any(|entry| {
            entry[0].load(Relaxed) == key && entry[0].compare_exchange(key, 0, Release, Relaxed).is_ok()
        });
    }
}
