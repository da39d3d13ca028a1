//! What a first pass over a group finds out for the second, since a record can change what an earlier one meant.

use crate::maps::{NumberMap, index_of_numbers};

#[derive(Default)]
pub(super) struct Corrections {
    /// Ranges that end while a newer one is open.
    pub crossing: IdSet,
    /// Tasks that are cancelled after a poll. Their polls are plain ranges.
    pub cancelled: IdSet,
}

const IDS_PER_PAGE: u64 = 4096;

/// Events' ids, as a sparse set of bits. Every range of a program may cross.
#[derive(Default)]
pub(super) struct IdSet {
    page_indices: NumberMap,
    pages: Vec<[u64; IDS_PER_PAGE as usize / 64]>,
}

impl IdSet {
    pub fn insert(&mut self, id: u64) {
        let page = index_of_numbers(&mut self.page_indices, [id / IDS_PER_PAGE, 0], self.pages.len());
        if page == self.pages.len() {
            self.pages.push([0; 64]);
        }
        self.pages[page][(id % IDS_PER_PAGE / 64) as usize] |= 1 << (id % 64);
    }

    pub fn is_empty(&self) -> bool {
        self.pages.is_empty()
    }

    pub fn contains(&self, id: u64) -> bool {
        let Some(&page) = self.page_indices.get(&[id / IDS_PER_PAGE, 0]) else { return false };
        self.pages[page][(id % IDS_PER_PAGE / 64) as usize] >> (id % 64) & 1 == 1
    }
}
