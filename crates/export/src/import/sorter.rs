//! Sorting more rows than fit in memory.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

/// Rows are sorted this much at a time. Small tests spill too.
const RUN_BYTES: usize = if cfg!(test) { 4096 } else { 16 << 20 };
/// How many rows of a run are read back at once.
const READ_ROWS: u64 = 512;

/// Takes rows of `N` numbers in any order.
pub struct Sorter<const N: usize> {
    rows: Vec<[u64; N]>,
    file: File,
    /// In rows.
    runs: Vec<Range<u64>>,
}

impl<const N: usize> Sorter<N> {
    pub fn new(scratch: &Path) -> io::Result<Self> {
        Ok(Self { rows: Vec::new(), file: tempfile::tempfile_in(scratch)?, runs: Vec::new() })
    }

    pub fn push(&mut self, row: [u64; N]) -> io::Result<()> {
        self.rows.push(row);
        if self.rows.len() * N * 8 >= RUN_BYTES { self.spill() } else { Ok(()) }
    }

    fn spill(&mut self) -> io::Result<()> {
        // This sort is the quick one on rows that are nearly in order, as these are.
        self.rows.sort();
        for rows in self.rows.chunks(READ_ROWS as usize) {
            let words: Vec<_> = rows.as_flattened().iter().map(|word| word.to_ne_bytes()).collect();
            self.file.write_all(words.as_flattened())?;
        }
        let start = self.runs.last().map_or(0, |run| run.end);
        self.runs.push(start..start + self.rows.len() as u64);
        self.rows.clear();
        Ok(())
    }

    /// Takes all the rows out. None may be pushed afterwards.
    pub fn finish(&mut self) -> io::Result<Sorted<N>> {
        self.spill()?;
        self.rows = Vec::new();
        let mut runs: Vec<_> = self.runs.drain(..).map(|unread| Run { unread, read: Vec::new() }).collect();
        let mut heads = BinaryHeap::new();
        for (index, run) in runs.iter_mut().enumerate() {
            heads.extend(run.next(&self.file)?.map(|row| Reverse((row, index))));
        }
        Ok(Sorted { file: self.file.try_clone()?, runs, heads })
    }
}

struct Run<const N: usize> {
    unread: Range<u64>,
    /// The next row last.
    read: Vec<[u64; N]>,
}

impl<const N: usize> Run<N> {
    fn next(&mut self, file: &File) -> io::Result<Option<[u64; N]>> {
        if self.read.is_empty() {
            let count = READ_ROWS.min(self.unread.end - self.unread.start);
            let mut rows = vec![[[0; 8]; N]; count as usize];
            file.read_exact_at(rows.as_flattened_mut().as_flattened_mut(), self.unread.start * N as u64 * 8)?;
            self.read.extend(rows.iter().rev().map(|row| row.map(u64::from_ne_bytes)));
            self.unread.start += count;
        }
        Ok(self.read.pop())
    }
}

/// The rows, smallest first.
pub struct Sorted<const N: usize> {
    file: File,
    runs: Vec<Run<N>>,
    heads: BinaryHeap<Reverse<([u64; N], usize)>>,
}

impl<const N: usize> Sorted<N> {
    pub fn peek(&self) -> Option<&[u64; N]> {
        self.heads.peek().map(|head| &head.0.0)
    }

    pub fn next_if(&mut self, is_wanted: impl FnOnce(&[u64; N]) -> bool) -> io::Result<Option<[u64; N]>> {
        let Some(mut head) = self.heads.peek_mut().filter(|head| is_wanted(&head.0.0)) else {
            return Ok(None);
        };
        let (row, run) = head.0;
        match self.runs[run].next(&self.file)? {
            Some(next) => head.0.0 = next,
            None => drop(PeekMut::pop(head)),
        }
        Ok(Some(row))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_sorting_in_memory() {
        let mut random = fastrand::Rng::with_seed(5);
        for count in [0, 1, 256, 5000] {
            let mut rows: Vec<_> = (0..count).map(|_| [random.u64(..100), random.u64(..)]).collect();
            let mut sorter = Sorter::new(&std::env::temp_dir()).unwrap();
            rows.iter().for_each(|&row| sorter.push(row).unwrap());
            let mut sorted = sorter.finish().unwrap();
            rows.sort_unstable();
            assert_eq!(std::iter::from_fn(|| sorted.next_if(|_| true).unwrap()).collect::<Vec<_>>(), rows);
        }
    }
}
