//! The pages of a dictionary-encoded text column.
//!
//! The library can write these too, but it takes only texts, and hashes that of every row to find its entry.
//! That takes longer than all the rest of the export. Here each row has a key already, such as its name's id,
//! so each distinct key is hashed once.
//!
//! Both the levels and the indices are in Parquet's hybrid encoding, a row of runs. A run starts with a varint:
//! twice the count for one value that repeats, or twice the number of groups of eight, plus 1, for packed values.

use rustc_hash::FxHashMap;

/// A packed run's header is one byte up to this many groups.
const MAX_GROUPS: usize = 63;

pub struct DictionaryColumn {
    /// Each distinct text, after its length.
    pub dictionary_page: Vec<u8>,
    pub entries: u32,
    /// Each row's entry.
    indices: Vec<u32>,
}

impl DictionaryColumn {
    pub fn new<'t>(keys: &[u32], text: impl Fn(u32) -> &'t str) -> Self {
        const UNSEEN: u32 = u32::MAX;
        let max_key = keys.iter().copied().max().unwrap_or(0);
        let mut by_key = vec![UNSEEN; max_key as usize + 1];
        let mut by_text = FxHashMap::default();
        let mut dictionary_page = Vec::new();
        let entry_of = |&key: &u32| {
            let entry = &mut by_key[key as usize];
            if *entry == UNSEEN {
                let next = by_text.len() as u32;
                *entry = *by_text.entry(text(key)).or_insert_with_key(|text| {
                    dictionary_page.extend((text.len() as u32).to_le_bytes());
                    dictionary_page.extend(text.as_bytes());
                    next
                });
            }
            *entry
        };
        let indices = keys.iter().map(entry_of).collect();
        Self { dictionary_page, entries: by_text.len() as u32, indices }
    }

    /// A width in bits, then one repeated run, or packed runs of whole bytes for Snappy to shrink.
    pub fn encode_indices(&self) -> Vec<u8> {
        let width = (self.entries.max(2) - 1).ilog2() as usize / 8 + 1;
        let mut page = vec![8 * width as u8];
        if self.entries == 1 {
            repeated_run(&mut page, self.indices.len(), 0);
            return page;
        }
        for run in self.indices.chunks(MAX_GROUPS * 8) {
            let groups = run.len().div_ceil(8);
            page.push((groups << 1 | 1) as u8);
            let padded_end = page.len() + groups * 8 * width;
            if width == 1 {
                page.extend(run.iter().map(|&index| index as u8));
            } else {
                for index in run {
                    page.extend(&index.to_le_bytes()[..width]);
                }
            }
            page.resize(padded_end, 0);
        }
        page
    }
}

/// Which rows of an optional column have a value. Its data page starts with these.
#[derive(Default)]
pub struct DefinitionLevels {
    runs: Vec<u8>,
}

impl DefinitionLevels {
    pub fn add(&mut self, rows: usize, have_value: bool) {
        repeated_run(&mut self.runs, rows, have_value.into());
    }

    pub fn encode(&self) -> Vec<u8> {
        [&(self.runs.len() as u32).to_le_bytes(), &self.runs[..]].concat()
    }
}

fn repeated_run(page: &mut Vec<u8>, count: usize, value: u8) {
    let mut header = count << 1;
    while header >= 0x80 {
        page.push(header as u8 | 0x80);
        header >>= 7;
    }
    page.extend([header as u8, value]);
}
