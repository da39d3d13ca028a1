//! The links that have been taken, by key.
//!
//! A link is `Copy`, so no record says when it is used for the last time. The table therefore has a limit, and forgets
//! what has been unused for longest. A thread's keys count up, so they are kept in pages, a batch of keys to each. When
//! there are too many, the pages that were used least recently are emptied, until a quarter of the room is free.

use std::sync::Arc;

use rangemark_format::Encoder;
use rangemark_format::limits::KEY_BATCH;

use super::anomalies::Anomalies;
use crate::maps::{NumberMap, TextMap, index_of_numbers, index_of_text};
use crate::model::{Cause, NameId, ThreadId};
use crate::sort::sort_by;

const MAX_LINKS: usize = 1 << 21;
/// Work that keeps handing itself on would have a path without end.
const MAX_PATH: usize = 64;

/// A [`Cause`] in half the room.
#[derive(Clone, Copy, Default)]
struct TakenLink {
    /// 0 if the link leads nowhere.
    id: u64,
    taken_ns: u64,
    /// 0 if it was not seen.
    seen_ns: u64,
    thread: ThreadId,
    path: u32,
}

#[derive(Default)]
struct LinkPage {
    links: Vec<TakenLink>,
    /// The table's `uses` when it was last used.
    last_use: u64,
    is_forgotten: bool,
}

#[derive(Default)]
pub(super) struct LinkTable {
    /// From a file and the number of a batch to an index into `pages`.
    page_indices: NumberMap,
    pages: Vec<LinkPage>,
    /// Those that have links.
    filled: Vec<usize>,
    uses: u64,
    length: usize,
    path_indices: TextMap,
    paths: Vec<Arc<[NameId]>>,
    path_bytes: Vec<u8>,
}

impl LinkTable {
    /// The one copy of this path.
    pub fn path(&mut self, names: &[NameId]) -> Arc<[NameId]> {
        let index = self.path_index(&names[..names.len().min(MAX_PATH)]);
        Arc::clone(&self.paths[index])
    }

    fn path_index(&mut self, names: &[NameId]) -> usize {
        self.path_bytes.clear();
        for name in names {
            self.path_bytes.word(name.0);
        }
        let index = index_of_text(&mut self.path_indices, &self.path_bytes, self.paths.len());
        if index == self.paths.len() {
            self.paths.push(names.into());
        }
        index
    }

    pub fn insert(&mut self, file: usize, key: u64, cause: &Cause) {
        if self.length >= MAX_LINKS {
            self.forget_oldest();
        }
        let (thread, seen_ns) = cause.seen_at.unwrap_or_default();
        let path = self.path_index(&cause.path) as u32;
        let index =
            index_of_numbers(&mut self.page_indices, [file as u64, key / KEY_BATCH], self.pages.len());
        if index == self.pages.len() {
            self.pages.push(LinkPage::default());
        }
        let page = &mut self.pages[index];
        if page.links.is_empty() {
            self.filled.push(index);
        }
        let place = (key % KEY_BATCH) as usize;
        while page.links.len() <= place {
            page.links.push(TakenLink::default());
            self.length += 1;
        }
        page.links[place] = TakenLink { id: cause.id, taken_ns: cause.taken_ns, seen_ns, thread, path };
        self.uses += 1;
        page.last_use = self.uses;
    }

    fn forget_oldest(&mut self) {
        sort_by(&mut self.filled, |&a, &b| self.pages[b].last_use.cmp(&self.pages[a].last_use));
        while self.length > MAX_LINKS / 4 * 3 {
            let Some(oldest) = self.filled.pop() else { break };
            self.length -= std::mem::take(&mut self.pages[oldest].links).len();
            self.pages[oldest].is_forgotten = true;
        }
    }

    pub fn get(&mut self, file: usize, key: u64, anomalies: &mut Anomalies) -> Option<Cause> {
        let page = &mut self.pages[*self.page_indices.get(&[file as u64, key / KEY_BATCH])?];
        page.last_use = self.uses;
        let link = page.links.get((key % KEY_BATCH) as usize).copied().unwrap_or_default();
        if link.id == 0 {
            anomalies.forgotten_links += u64::from(page.is_forgotten);
            return None;
        }
        Some(Cause {
            id: link.id,
            taken_ns: link.taken_ns,
            seen_at: if link.seen_ns == 0 { None } else { Some((link.thread, link.seen_ns)) },
            path: Arc::clone(&self.paths[link.path as usize]),
            is_nested: false,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn past_the_limit_only_the_oldest_unused_links_are_forgotten_and_counted() {
        let (mut table, mut anomalies) = (LinkTable::default(), Anomalies::default());
        let mut cause = Cause { id: 0, taken_ns: 1, seen_at: None, path: table.path(&[]), is_nested: false };
        let (busy, last) = (KEY_BATCH, MAX_LINKS as u64 + 20 * KEY_BATCH);
        for key in busy..=last {
            cause.id = key;
            table.insert(0, key, &cause);
            if key % 1000 == 0 {
                table.get(0, busy, &mut anomalies);
            }
        }
        let mut id = |key| table.get(0, key, &mut anomalies).map(|cause| cause.id);
        let keys = [busy, 2 * KEY_BATCH, 200 * KEY_BATCH, last, last + 1];
        assert_eq!(keys.map(&mut id), [Some(busy), None, Some(200 * KEY_BATCH), Some(last), None]);
        assert!(table.length < MAX_LINKS && anomalies.forgotten_links == 1);
    }
}
