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
/// Bytes of the file for blocks of fields that are admitted at their first use. A model has hundreds of kernels, each
/// of which would otherwise be spelt out thirty times.
const MAX_FIELD_BYTES_AT_FIRST_USE: u64 = 1 << 20;

static ADMITTED_FIELD_BYTES: AtomicU64 = AtomicU64::new(0);
static ADMITTED_BYTES: AtomicU64 = AtomicU64::new(0);
static SAMPLED_HASHES: [AtomicU32; SAMPLES] = [const { AtomicU32::new(0) }; SAMPLES];

/// Notes a use of a name that the table lacks, and says whether it is to be added now.
pub(crate) fn admits(hash: u64, text: &[u8]) -> bool {
    let size = (HEAD_SIZE + NameEntry::TEXT_OFFSET + text.len()) as u64;
    if ADMITTED_BYTES.load(Relaxed) + size > MAX_BYTES_AT_FIRST_USE && !has_recurred(hash) {
        return false;
    }
    add_within(&ADMITTED_BYTES, size, within_flight_recorder(MAX_BYTES)).is_some()
}

/// The same for the body of a block of fields.
pub(crate) fn admits_fields(hash: u64, body: &[u8]) -> bool {
    let max_bytes = within_flight_recorder(MAX_FIELD_BYTES_AT_FIRST_USE);
    add_within(&ADMITTED_FIELD_BYTES, (HEAD_SIZE + body.len()) as u64, max_bytes).is_some()
        || admits(hash, body)
}

fn within_flight_recorder(max_bytes: u64) -> u64 {
    match settings().keep_last {
        Some(ring_size) => max_bytes.min(ring_size / 8),
        None => max_bytes,
    }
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
