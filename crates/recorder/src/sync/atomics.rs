//! Small operations on atomic integers.

// `once_state` and `slots` take these from here, so that `tests/loom.rs` can compile them with loom's instead.
pub(super) use std::sync::atomic::{AtomicU32, AtomicU64};

use std::sync::atomic::Ordering::Relaxed;

/// Adds `amount` to a counter that guards no other memory, unless the sum would pass `limit`. Gives the value before.
pub(crate) fn add_within(counter: &AtomicU64, amount: u64, limit: u64) -> Option<u64> {
    let mut before = counter.load(Relaxed);
    while amount <= limit && before <= limit - amount {
        match counter.compare_exchange(before, before + amount, Relaxed, Relaxed) {
            Ok(_) => return Some(before),
            Err(now) => before = now,
        }
    }
    None
}

/// Copies bytes into memory that others may be reading, a word at a time, until either runs out.
pub(crate) fn store_bytes(words: &[AtomicU64], mut bytes: &[u8]) {
    for word in words {
        let Some((first, rest)) = bytes.split_first_chunk() else { return };
        word.store(u64::from_ne_bytes(*first), Relaxed);
        bytes = rest;
    }
}
