//! Which names made at run time are worth an entry in the table.
//!
//! An entry costs memory for good and a few system calls, as much as some fifty uses of a name that travels in its
//! record. So after the first few names, a name must show that it recurs. One use in [`SAMPLING`] leaves its hash
//! in a small array, and a name that finds its own hash there is admitted. That takes about thirty uses, and a name
//! used once is never admitted.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use rangemark_format::block::{HEAD_SIZE, NameEntry};

use super::key::mix;
use crate::clock;
use crate::config::settings;
use crate::sync::add_within;

const SAMPLING: u64 = 16;
const SAMPLES: usize = 4096;
/// Bytes of the file for names that are admitted at their first use: all that most programs have.
const MAX_BYTES_AT_FIRST_USE: u64 = 16 << 10;
/// Bytes of the file for all admitted names. A flight recorder gives them no more than an eighth of its size.
const MAX_BYTES: u64 = 8 << 20;

static ADMITTED_BYTES: AtomicU64 = AtomicU64::new(0);
static SAMPLED_HASHES: [AtomicU32; SAMPLES] = [const { AtomicU32::new(0) }; SAMPLES];

/// Notes a use of a name that the table lacks, and says whether it is to be added now.
pub(crate) fn admits(hash: u64, text: &[u8]) -> bool {
    let size = (HEAD_SIZE + NameEntry::TEXT_OFFSET + text.len()) as u64;
    if ADMITTED_BYTES.load(Relaxed) + size > MAX_BYTES_AT_FIRST_USE && !has_recurred(hash) {
        return false;
    }
    let max_bytes = match settings().keep_last {
        Some(ring_size) => MAX_BYTES.min(ring_size / 8),
        None => MAX_BYTES,
    };
    add_within(&ADMITTED_BYTES, size, max_bytes).is_some()
}

/// Threads that race may miss each other's samples, which only delays a name.
fn has_recurred(hash: u64) -> bool {
    // The counter serves as a random number that needs no state.
    if mix(hash, clock::read_counter()) % SAMPLING != 0 {
        return false;
    }
    let upper_half = (hash >> 32) as u32;
    SAMPLED_HASHES[hash as usize % SAMPLES].swap(upper_half, Relaxed) == upper_half
}
