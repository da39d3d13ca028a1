//! The ids of overlapping ranges that are open, in all three interfaces.
//!
//! The trace pairs begins with ends by itself. This set is for telling an unknown id from one whose
//! begin was paused or filtered, and for the rules about ids that are begun twice.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use rangemark_recorder::{self as recorder, Arg, Count, EventName, Key, Kind};

const PROBES: usize = 64;
/// Set in an entry, above the key's bits, if its begin is in the trace.
const RECORDED: u64 = 1 << 63;

/// No entry guards other memory, so every access is relaxed.
static ENTRIES: [AtomicU64; 1 << 17] = [const { AtomicU64::new(0) }; 1 << 17];
/// Begins that found no entry. That many unknown ends are believed.
static UNLISTED: AtomicUsize = AtomicUsize::new(0);

/// Whose ids they are.
#[derive(Clone, Copy)]
pub enum Space {
    Roctx = 1,
    Nvtx,
    IttTask,
    IttRegion,
    IttFrame,
    IttEvent,
    IttMarker,
}

pub fn key(space: Space, id: &[u64]) -> Key {
    let mix = |hash: u64, word: &u64| {
        let product = u128::from(hash ^ word ^ 0xA076_1D64_78BD_642F) * 0xE703_7ED1_A0B4_28DB;
        product as u64 ^ (product >> 64) as u64
    };
    Key::chosen(id.iter().fold(mix(0, &(space as u64)), mix))
}

/// A number that only the calling thread has, for ids that mean something only on one thread.
pub fn this_thread() -> u64 {
    thread_local!(static PLACE: u8 = const { 0 });
    PLACE.with(|place| std::ptr::from_ref(place) as u64)
}

fn probe(key: Key) -> impl Iterator<Item = &'static AtomicU64> {
    (0..PROBES).map(move |probe| &ENTRIES[(key.0.get() as usize + probe) % ENTRIES.len()])
}

pub fn begin(key: Key, kind: Kind, name: EventName<'_>, args: &[Arg<'_>]) {
    let entry =
        key.0.get() | if recorder::open(kind, name, Some(key), args).is_some() { RECORDED } else { 0 };
    if !probe(key)
        .any(|slot| slot.load(Relaxed) == 0 && slot.compare_exchange(0, entry, Relaxed, Relaxed).is_ok())
    {
        UNLISTED.fetch_add(1, Relaxed);
    }
}

/// Ends it, or counts an unknown id and gives false.
pub fn end(key: Key, args: &[Arg<'_>]) -> bool {
    let was_open = end_if_open(key, args);
    if !was_open {
        recorder::count(Count::UnknownId);
    }
    was_open
}

/// The same, where the interface allows an end with no begin.
pub fn end_if_open(key: Key, args: &[Arg<'_>]) -> bool {
    let take = |slot: &AtomicU64| {
        slot.fetch_update(Relaxed, Relaxed, |entry| (entry & !RECORDED == key.0.get()).then_some(0)).ok()
    };
    let believed =
        || UNLISTED.fetch_update(Relaxed, Relaxed, |count| count.checked_sub(1)).ok().map(|_| RECORDED);
    let entry = probe(key).find_map(take).or_else(believed);
    if entry.is_some_and(|entry| entry & RECORDED != 0) {
        recorder::close(key, args);
    }
    entry.is_some()
}

/// `None` if it is not open, else whether it is being recorded.
pub fn state(key: Key) -> Option<bool> {
    probe(key)
        .map(|slot| slot.load(Relaxed))
        .find(|entry| entry & !RECORDED == key.0.get())
        .map(|entry| entry & RECORDED != 0)
}
