//! Choosing the blocks that a window of time needs.
//!
//! Each block starts with a list of the ranges that are open then, so reading can start at any. If ranges are cut at the
//! window's edges, the blocks that overlap it are enough.
//!
//! Otherwise a range that reaches into the window keeps its true times and self time. Call those *edge ranges*. A block
//! outside the window is needed unless no edge range is open in it, or it lies wholly within some other range, which then
//! takes all its time:
//!
//! ```text
//! main    ┌───────────────────────────────────────────────────────┐
//! step    ┌─────────────┐┌─────────────────┐┌────────────────────┐
//! blocks  │ yes │ no │ yes │ no │ no │ no │ yes │ yes │ yes │ yes │
//!                                                 window
//! ```

use std::fs;

use rangemark_format::block::FLAG_NAMES;
use rangemark_format::record::{self, Action, ListedRange, Record, RecordPosition};

use super::attributes::FileView;
use super::selector::{Seek, Selector};
use crate::index::{IndexedBlock, IndexedStream, read_at};

/// Most lists of open ranges lie within so many bytes of the start of their block.
const USUAL_PROLOGUE_BYTES: u32 = 512;

struct StreamBlocks<'a> {
    file: FileView<'a>,
    blocks: &'a [IndexedBlock],
    handle: &'a fs::File,
}

/// The indices of the blocks to read, in order.
pub(super) fn needed_blocks(
    selector: &Selector<'_>,
    seek: Seek<'_>,
    file: FileView<'_>,
    stream: &IndexedStream,
    handle: &fs::File,
) -> Vec<usize> {
    let blocks = StreamBlocks { file, blocks: &stream.blocks, handle };
    let mut needed = Vec::new();
    for &(from_ns, to_ns) in seek.windows {
        let (first, last) = blocks.overlapping(from_ns, to_ns);
        if needed.last().is_some_and(|&newest| newest >= first) {
            needed.extend(needed[needed.len() - 1] + 1..=last);
            continue;
        }
        if seek.keeps_edges {
            blocks.add_for_edges(selector, (from_ns, to_ns), &mut needed);
        } else if stream.flags & FLAG_NAMES != 0 {
            blocks.add_for_inline_names(first, &mut needed);
        }
        needed.extend(first..=last);
    }
    needed.sort_unstable();
    needed.dedup();
    needed
}

impl StreamBlocks<'_> {
    /// The first and the last. A window that lies between two blocks has the earlier.
    fn overlapping(&self, from_ns: u64, to_ns: u64) -> (usize, usize) {
        let started_by = |ns| self.blocks.partition_point(|block| self.file.ns(block.head.first_tick) <= ns);
        (started_by(from_ns.saturating_sub(1)).saturating_sub(1), started_by(to_ns).saturating_sub(1))
    }

    /// The ranges that are open at the start of a block. There are none after the last, or in one that is damaged.
    fn open_at(&self, index: usize) -> Vec<ListedRange> {
        let Some(block) = self.blocks.get(index) else { return Vec::new() };
        if let Some(copy) = &block.copy {
            return listed_in(copy).unwrap_or_default();
        }
        let mut bytes = Vec::new();
        for length in [USUAL_PROLOGUE_BYTES.min(block.head.length), block.head.length] {
            // An error comes again when the block is read.
            let _ = read_at(self.handle, block.offset, length as usize, &mut bytes);
            if let Some(list) = listed_in(&bytes) {
                return list;
            }
        }
        Vec::new()
    }

    /// A list does not repeat a name that travelled in the range's begin.
    fn add_for_inline_names(&self, first: usize, needed: &mut Vec<usize>) {
        for range in self.open_at(first) {
            if range.name == record::NAME_NOT_REPEATED {
                let later = self.blocks.partition_point(|block| block.head.last_tick < range.start_tick);
                needed.push(later.min(first));
            }
        }
    }

    /// How many of the ranges that are open at the start of a block last until `ns`. Ends must come newest first.
    fn lasting_until(&self, index: usize, open: usize, ns: u64) -> usize {
        let (block, mut body) = (&self.blocks[index], Vec::new());
        if !matches!(block.read(self.handle, &mut body), Ok(true)) {
            return open;
        }
        let mut position = RecordPosition { offset: 0, tick: block.head.first_tick };
        let (mut depth, mut least) = (open, open);
        while let Some((record, next)) = record::decode(&body, position) {
            match record {
                Record::Action(Action::Begin { .. }) => depth += 1,
                Record::Action(Action::End { .. }) if depth == least && self.file.ns(next.tick) >= ns => {
                    break;
                }
                Record::Action(Action::End { .. }) => depth = depth.saturating_sub(1),
                _ => {}
            }
            least = least.min(depth);
            position = next;
        }
        least
    }

    fn add_for_edges(&self, selector: &Selector<'_>, (from_ns, to_ns): (u64, u64), needed: &mut Vec<usize>) {
        let (first, last) = self.overlapping(from_ns, to_ns);
        let mut at_end = self.open_at(first);
        let edge = at_end[..self.lasting_until(first, at_end.len(), from_ns)].to_vec();
        for index in (0..first).rev() {
            if shared(&at_end, &edge) == 0 {
                break;
            }
            let at_start = self.open_at(index);
            if index == 0 || !self.is_within_another(selector, &at_start, &at_end, &edge) {
                needed.push(index);
            }
            at_end = at_start;
        }

        let mut at_start = self.open_at(last + 1);
        let mut edge = at_start.clone();
        edge.retain(|range| self.file.ns(range.start_tick) <= to_ns);
        for index in last + 1..self.blocks.len() {
            if shared(&at_start, &edge) == 0 {
                break;
            }
            let at_end = self.open_at(index + 1);
            if !self.is_within_another(selector, &at_start, &at_end, &edge) {
                needed.push(index);
            }
            at_start = at_end;
        }
        // It tells whether the thread was cut short.
        needed.push(self.blocks.len() - 1);
    }

    /// Whether a range that is no edge range, and that the filter admits, is open at both ends of a block.
    fn is_within_another(
        &self,
        selector: &Selector<'_>,
        at_start: &[ListedRange],
        at_end: &[ListedRange],
        edge: &[ListedRange],
    ) -> bool {
        let throughout = &at_start[..shared(at_start, at_end)];
        throughout[shared(throughout, edge)..].iter().any(|range| {
            let is_named = range.name >= record::FIRST_NAME;
            selector.names.admits_all
                || (is_named && selector.range_kind(self.file.name(range.name)).is_some())
        })
    }
}

/// How many ranges two lists start with in common.
fn shared(first: &[ListedRange], second: &[ListedRange]) -> usize {
    first.iter().zip(second).take_while(|(a, b)| a.start_tick == b.start_tick).count()
}

/// `None` if the bytes end before the list does.
fn listed_in(bytes: &[u8]) -> Option<Vec<ListedRange>> {
    let mut position = RecordPosition::default();
    loop {
        match record::decode(bytes, position)? {
            (Record::OpenRanges(list), _) => {
                return Some((0..).map_while(|index| ListedRange::read(list, index)).collect());
            }
            (Record::Action(_), _) => return Some(Vec::new()),
            (_, next) => position = next,
        }
    }
}
