//! An external merge sort, for more rows than fit in memory.
//!
//! Rows gather in a buffer. Each time that it is full, it is sorted and appended to an unlinked file as a
//! *segment*. Reading merges the segments through a heap that holds the least unread row of each:
//!
//! ```text
//! file    | segment 0 | segment 1 | segment 2 |     each in order
//!              │           │           │            read a few hundred rows at a time
//! heap      least       least       least           the top is the next row
//! ```
//!
//! So memory is one buffer while rows are added, and a little for each segment afterwards. Rows that fit in the
//! buffer need no file. A row is a struct with no pointers and no padding, which goes to the file as it lies in
//! memory. Rows sort by their `Ord`, which when derived is the order of their fields.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use rangemark_trace::sys::FileAt;
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// Small tests have several segments too.
const SEGMENT_BYTES: usize = if cfg!(test) { 4096 } else { 16 << 20 };
/// How many rows of a segment are read back at once.
const READ_ROWS: usize = 512;

pub trait SortableRow: Copy + Ord + FromBytes + IntoBytes + Immutable {}

impl<T: Copy + Ord + FromBytes + IntoBytes + Immutable> SortableRow for T {}

/// Takes rows in any order.
pub struct ExternalSorter<T> {
    buffer: Vec<T>,
    scratch: PathBuf,
    file: Option<File>,
    file_bytes: u64,
    segments: Vec<SortedSegment<T>>,
}

impl<T: SortableRow> ExternalSorter<T> {
    /// Its file, if it needs one, will be in this folder.
    pub fn new(scratch: &Path) -> Self {
        Self { buffer: Vec::new(), scratch: scratch.into(), file: None, file_bytes: 0, segments: Vec::new() }
    }

    pub fn push(&mut self, row: T) -> io::Result<()> {
        self.buffer.push(row);
        if self.buffer.len() * size_of::<T>() >= SEGMENT_BYTES {
            self.write_segment()?;
        }
        Ok(())
    }

    fn write_segment(&mut self) -> io::Result<()> {
        // The stable sort is the quick one on rows that are nearly in order, as these are.
        self.buffer.sort();
        let bytes = self.buffer.as_bytes();
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(tempfile::tempfile_in(&self.scratch)?),
        };
        file.write_all_at(bytes, self.file_bytes)?;
        self.segments.push(SortedSegment {
            offset: self.file_bytes,
            in_file: self.buffer.len(),
            read: Vec::new(),
        });
        self.file_bytes += bytes.len() as u64;
        self.buffer.clear();
        Ok(())
    }

    /// Takes all the rows out. None may be pushed afterwards.
    pub fn finish(&mut self) -> io::Result<SortedRows<T>> {
        if self.file.is_some() {
            self.write_segment()?;
            self.buffer = Vec::new();
        } else {
            let mut read = std::mem::take(&mut self.buffer);
            read.sort();
            read.reverse();
            self.segments.push(SortedSegment { offset: 0, in_file: 0, read });
        }
        let file = self.file.take();
        let mut segments = std::mem::take(&mut self.segments);
        let mut heap = BinaryHeap::new();
        for (index, segment) in segments.iter_mut().enumerate() {
            if let Some(row) = segment.next(file.as_ref())? {
                heap.push(Reverse(LeastRow { row, segment: index }));
            }
        }
        Ok(SortedRows { file, segments, heap })
    }
}

struct SortedSegment<T> {
    /// Where its unread rows start, and how many there are.
    offset: u64,
    in_file: usize,
    /// Those that have been read and not taken, the next one last.
    read: Vec<T>,
}

impl<T: SortableRow> SortedSegment<T> {
    fn next(&mut self, file: Option<&File>) -> io::Result<Option<T>> {
        if let (Some(file), true) = (file, self.read.is_empty()) {
            self.read.resize(self.in_file.min(READ_ROWS), T::new_zeroed());
            self.in_file -= self.read.len();
            let bytes = self.read.as_mut_bytes();
            file.read_exact_at(bytes, self.offset)?;
            self.offset += bytes.len() as u64;
            self.read.reverse();
        }
        Ok(self.read.pop())
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct LeastRow<T> {
    row: T,
    segment: usize,
}

/// The rows, least first.
pub struct SortedRows<T> {
    file: Option<File>,
    segments: Vec<SortedSegment<T>>,
    heap: BinaryHeap<Reverse<LeastRow<T>>>,
}

impl<T: SortableRow> SortedRows<T> {
    pub fn peek(&self) -> Option<&T> {
        let Reverse(least) = self.heap.peek()?;
        Some(&least.row)
    }

    pub fn next_row(&mut self) -> io::Result<Option<T>> {
        let Some(mut top) = self.heap.peek_mut() else { return Ok(None) };
        let Reverse(least) = &mut *top;
        let row = least.row;
        if let Some(next) = self.segments[least.segment].next(self.file.as_ref())? {
            least.row = next;
        } else {
            PeekMut::pop(top);
        }
        Ok(Some(row))
    }

    pub fn next_if(&mut self, is_wanted: impl FnOnce(&T) -> bool) -> io::Result<Option<T>> {
        if self.peek().is_some_and(is_wanted) { self.next_row() } else { Ok(None) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_sorting_in_memory() {
        let mut random = fastrand::Rng::with_seed(5);
        for count in [0, 1, 2048, 20_000] {
            let mut rows: Vec<_> = (0..count).map(|_| random.u16(..)).collect();
            let mut sorter = ExternalSorter::new(&std::env::temp_dir());
            for &row in &rows {
                sorter.push(row).unwrap();
            }
            let mut sorted = sorter.finish().unwrap();
            rows.sort_unstable();
            assert_eq!(std::iter::from_fn(|| sorted.next_row().unwrap()).collect::<Vec<_>>(), rows);
        }
    }
}
