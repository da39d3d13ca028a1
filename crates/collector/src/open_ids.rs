//! The ids of overlapping ranges that are open, in all three interfaces.
//!
//! The reader pairs begins with ends by their key, so recording needs no table. This one is for telling an unknown id
//! from one whose begin was paused or filtered, and for ITT's rules about ids that are begun twice.
//!
//! It is a fixed array of keys, each within [`MAX_PROBES`] slots of its own. A begin that finds them all taken is
//! recorded all the same and counted in [`OVERFLOW`]. While that count is above zero, an end with an unknown id is
//! taken for the end of such a range, so no real end is dropped.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use rangemark_recorder::{self as recorder, Arg, Count, EventName, Key, Kind};

const MAX_PROBES: usize = 64;
const FREE: u64 = 0;
/// Set in an entry, above the key's bits, if its begin is in the trace.
const RECORDED: u64 = 1 << 63;

/// No entry guards other memory, so every access is relaxed.
static ENTRIES: [AtomicU64; 1 << 17] = [const { AtomicU64::new(FREE) }; 1 << 17];
/// How many open ranges have no entry.
static OVERFLOW: AtomicUsize = AtomicUsize::new(0);

/// Equal ids in different spaces name different ranges.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IdSpace {
    #[allow(dead_code, reason = "only Linux has it")]
    Roctx = 1,
    Nvtx,
    IttTask,
    IttRegion,
    IttFrame,
    IttEvent,
    IttMarker,
}

/// Hashes an id of any length to the key that stands for it here and in the trace.
pub fn key(space: IdSpace, id: &[u64]) -> Key {
    let mix = |word: u64| {
        let product = u128::from(word ^ 0xA076_1D64_78BD_642F) * 0xE703_7ED1_A0B4_28DB;
        product as u64 ^ (product >> 64) as u64
    };
    let mut hash = mix(space as u64);
    for word in id {
        hash = mix(hash ^ word);
    }
    Key::chosen(hash)
}

/// A number that only the calling thread has, for ids that mean something only on one thread.
pub fn this_thread() -> u64 {
    thread_local!(static BYTE: u8 = const { 0 });
    BYTE.with(|byte| std::ptr::from_ref(byte) as u64)
}

pub fn begin(key: Key, kind: Kind, name: EventName<'_>, args: &[Arg<'_>]) {
    let mut entry = key.0.get();
    if recorder::open(kind, name, Some(key), args).is_some() {
        entry |= RECORDED;
    }
    for slot in slots_of(key) {
        if slot.load(Relaxed) == FREE && slot.compare_exchange(FREE, entry, Relaxed, Relaxed).is_ok() {
            return;
        }
    }
    OVERFLOW.fetch_add(1, Relaxed);
}

/// Ends the range, or counts an unknown id and gives false.
pub fn end(key: Key, args: &[Arg<'_>]) -> bool {
    let was_open = end_if_open(key, args);
    if !was_open {
        recorder::count(Count::UnknownId);
    }
    was_open
}

/// Like [`end`], where the interface allows an end with no begin.
pub fn end_if_open(key: Key, args: &[Arg<'_>]) -> bool {
    let Some(entry) = remove(key) else { return false };
    if entry & RECORDED != 0 {
        recorder::close(key, args);
    }
    true
}

pub fn is_open(key: Key) -> bool {
    find(key).is_some()
}

/// Adds arguments to the range, unless its begin was paused or filtered. False if it is not open.
pub fn annotate(key: Key, args: &[Arg<'_>]) -> bool {
    let Some(entry) = find(key) else { return false };
    if entry & RECORDED != 0 {
        recorder::annotate_key(key, args);
    }
    true
}

fn slots_of(key: Key) -> impl Iterator<Item = &'static AtomicU64> {
    (0..MAX_PROBES).map(move |step| &ENTRIES[(key.0.get() as usize + step) % ENTRIES.len()])
}

fn has_key(entry: u64, key: Key) -> bool {
    entry & !RECORDED == key.0.get()
}

fn find(key: Key) -> Option<u64> {
    slots_of(key).map(|slot| slot.load(Relaxed)).find(|&entry| has_key(entry, key))
}

fn remove(key: Key) -> Option<u64> {
    for slot in slots_of(key) {
        let entry = slot.load(Relaxed);
        if has_key(entry, key) && slot.compare_exchange(entry, FREE, Relaxed, Relaxed).is_ok() {
            return Some(entry);
        }
    }
    match OVERFLOW.fetch_update(Relaxed, Relaxed, |count| count.checked_sub(1)) {
        Ok(_) => Some(key.0.get() | RECORDED),
        Err(_) => None,
    }
}
