//! What a first pass over a unit finds out for the second, since a record can change what an earlier one meant.

use std::collections::HashMap;

#[derive(Default)]
pub(super) struct Hindsight {
    /// Ranges that end while a newer one is open.
    pub crossing: IdSet,
    /// Tasks that are cancelled after a poll. Their polls are plain ranges.
    pub withdrawn: IdSet,
}

/// Events' ids, as a sparse set of bits.
#[derive(Default)]
pub(super) struct IdSet(HashMap<u64, [u64; 64]>);

impl IdSet {
    pub fn insert(&mut self, id: u64) {
        self.0.entry(id / 4096).or_insert([0; 64])[id as usize / 64 % 64] |= 1 << (id % 64);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline(always)]
    pub fn contains(&self, id: u64) -> bool {
        !self.0.is_empty()
            && self.0.get(&(id / 4096)).is_some_and(|page| page[id as usize / 64 % 64] >> (id % 64) & 1 == 1)
    }
}
