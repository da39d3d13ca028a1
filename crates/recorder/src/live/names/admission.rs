//! Which names made at run time are worth a place in the table.
//!
//! A place costs memory for good and a few system calls, as much as some fifty uses of a name that travels in its
//! record. So after the first few names, a name must show that it recurs. One use in [`SAMPLING`] leaves its hash
//! in a small array, and a name that finds its own hash there is admitted. That takes about thirty uses, and a name
//! used once is never admitted.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::table::mix;
use crate::format::block::{HEAD_SIZE, NameHead};
use crate::live::clock;
use crate::live::config::settings;

const SAMPLING: u64 = 16;
/// Bytes of the file for names that are admitted at their first use: all that most programs have.
const AT_FIRST_USE: u64 = 16 << 10;
/// Bytes of the file for all admitted names. A flight recorder gives them no more than an eighth of its size.
const BUDGET: u64 = 8 << 20;

static SPENT: AtomicU64 = AtomicU64::new(0);
static SAMPLED: [AtomicU32; 4096] = [const { AtomicU32::new(0) }; 4096];

/// Notes a use of a name that the table lacks. Threads that race may miss each other's samples, which only delays it.
pub(super) fn admits(hash: u64, text: &[u8]) -> bool {
    let size = (HEAD_SIZE + NameHead::SIZE + text.len()) as u64;
    if SPENT.load(Relaxed) + size > AT_FIRST_USE {
        if mix(hash, clock::counter()) % SAMPLING != 0 {
            return false;
        }
        let tag = (hash >> 32) as u32;
        if SAMPLED[hash as usize % SAMPLED.len()].swap(tag, Relaxed) != tag {
            return false;
        }
    }
    let budget = settings().keep_last.map_or(BUDGET, |ring| BUDGET.min(ring / 8));
    SPENT.fetch_update(Relaxed, Relaxed, |spent| Some(spent + size).filter(|&total| total <= budget)).is_ok()
}
