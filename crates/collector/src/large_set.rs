//! A set of some hundred thousand values that are never freed, found by their hash.
//!
//! A `Registry` of that size costs several cache misses for each lookup. This is an open-addressed table in which each
//! slot has a byte of the hash as its tag. The tags lie together, so a lookup of a missing value stays in the cache.
//!
//! An insertion claims a slot by setting its tag, and then stores the value; a lookup passes over a slot that is only
//! claimed. So threads that race may add equal values, and either is then found.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use rangemark_recorder::AtomicRef;

use crate::session::MEMORY;

/// The set is mapped in shards, as they are needed.
const SHARDS: usize = 16;
const SLOTS: usize = 1 << 15;
const MAX_PROBES: usize = 64;
const FREE: u8 = 0;

struct SetShard<T> {
    tags: [AtomicU8; SLOTS],
    values: [AtomicRef<T>; SLOTS],
}

pub struct LargeSet<T>([AtomicRef<SetShard<T>>; SHARDS]);

impl<T: Sync + 'static> LargeSet<T> {
    pub const fn new() -> Self {
        Self([const { AtomicRef::new() }; SHARDS])
    }

    pub fn find(&self, hash: u64, is_match: impl Fn(&T) -> bool) -> Option<&'static T> {
        let shard = self.0[hash as usize % SHARDS].get()?;
        for slot in slots_of(hash) {
            let tag = shard.tags[slot].load(Relaxed);
            if tag == FREE {
                break;
            }
            if tag == tag_of(hash) {
                let value = shard.values[slot].get();
                if value.is_some_and(&is_match) {
                    return value;
                }
            }
        }
        None
    }

    /// False if there is no memory, or no free slot near the value's own.
    pub fn insert(&self, hash: u64, value: &'static T) -> bool {
        let Some(shard) = self.shard_for_insertion(hash) else { return false };
        for slot in slots_of(hash) {
            let tag = &shard.tags[slot];
            if tag.load(Relaxed) == FREE && tag.compare_exchange(FREE, tag_of(hash), Relaxed, Relaxed).is_ok()
            {
                shard.values[slot].set(value);
                return true;
            }
        }
        false
    }

    #[allow(unsafe_code)]
    fn shard_for_insertion(&self, hash: u64) -> Option<&'static SetShard<T>> {
        // SAFETY: all zeros are an empty shard.
        self.0[hash as usize % SHARDS].get_or_init(|| unsafe { MEMORY.keep_zeroed() })
    }
}

fn tag_of(hash: u64) -> u8 {
    ((hash >> 56) as u8).max(FREE + 1)
}

/// The slots of its shard in which a value with this hash may be.
fn slots_of(hash: u64) -> impl Iterator<Item = usize> {
    let first = hash as usize / SHARDS;
    (0..MAX_PROBES).map(move |step| (first + step) % SLOTS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_with_one_hash_stay_apart_until_their_slots_are_taken() {
        static SET: LargeSet<usize> = LargeSet::new();
        // Its slots wrap round the end of its shard, and its tag would be that of a free slot.
        let hash = (SHARDS * (SLOTS - 2)) as u64;
        let values = Vec::leak((0..=MAX_PROBES).collect());
        assert_eq!(values.iter().filter(|value| SET.insert(hash, value)).count(), MAX_PROBES);
        assert!((0..MAX_PROBES).all(|value| SET.find(hash, |&known| known == value) == Some(&value)));
        assert_eq!(
            (SET.find(hash, |&known| known == MAX_PROBES), SET.find(hash + 1, |_| true)),
            (None, None)
        );
    }
}
