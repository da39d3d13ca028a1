//! Sorting a recorder's blocks into streams, one for each thread, and choosing the part of each that can be trusted.

use std::{fs, io};

use rangemark_format::record::{self, Record, RecordPosition};
use rangemark_format::text::Lossy;

use super::file::{IndexedBlock, IndexedFile, IndexedStream};
use super::scan::read_at;
use crate::sort::sort_by;

/// The record with the thread's name lies within so many bytes of the start of a block.
const THREAD_RECORD_BYTES: u32 = 128;

pub(super) fn add_streams(
    file: &mut IndexedFile,
    handle: &fs::File,
    mut blocks: Vec<IndexedBlock>,
) -> io::Result<()> {
    // A block may be there twice. A buffer beats its copy in the file, which a kill may have torn, and a second try
    // to write it beats the first.
    let key = |block: &IndexedBlock| {
        [block.head.stream.into(), block.head.sequence, (!block.is_buffered).into(), u64::MAX - block.offset]
    };
    sort_by(&mut blocks, |a, b| key(a).cmp(&key(b)));

    let mut stream: Vec<IndexedBlock> = Vec::new();
    for block in blocks {
        if let Some(last) = stream.last() {
            if last.head.stream != block.head.stream {
                add_stream(file, handle, std::mem::take(&mut stream))?;
            } else if last.head.sequence == block.head.sequence {
                continue;
            }
        }
        stream.push(block);
    }
    add_stream(file, handle, stream)
}

fn add_stream(file: &mut IndexedFile, handle: &fs::File, mut blocks: Vec<IndexedBlock>) -> io::Result<()> {
    if file.is_growing {
        // Blocks that are newer than the buffer were written while the file was being read.
        if let Some(buffer) = blocks.iter().position(|block| block.is_buffered) {
            blocks.truncate(buffer + 1);
        }
    }
    if file.has_wrapped || file.is_part {
        // The ring keeps stray old blocks. Only the newest unbroken run is whole.
        let mut first = blocks.len().saturating_sub(1);
        while first > 0 && blocks[first - 1].head.sequence.wrapping_add(1) == blocks[first].head.sequence {
            first -= 1;
        }
        blocks = blocks.split_off(first);
    } else if file.is_growing {
        // What follows a gap was written while the file was being read.
        let mut unbroken = 0;
        while unbroken < blocks.len() && blocks[unbroken].head.sequence == unbroken as u64 + 1 {
            unbroken += 1;
        }
        blocks.truncate(unbroken);
    } else if let Some(last) = blocks.last() {
        let missing = last.head.sequence.saturating_sub(blocks.len() as u64);
        file.damage.missing_blocks = file.damage.missing_blocks.saturating_add(missing);
    }
    let (Some(first), Some(last)) = (blocks.first(), blocks.last()) else { return Ok(()) };

    let mut stream = IndexedStream {
        tid: first.head.tid,
        first_tick: first.head.first_tick,
        last_tick: last.head.last_tick,
        ..IndexedStream::default()
    };
    for block in &blocks {
        stream.flags |= block.head.flags;
    }
    let mut start = Vec::new();
    if last.copy.is_none() {
        read_at(handle, last.offset, last.head.length.min(THREAD_RECORD_BYTES) as usize, &mut start)?;
    }
    let body = last.copy.as_ref().unwrap_or(&start);
    if let Some((Record::Thread(name), _)) = record::decode(body, RecordPosition::default()) {
        stream.thread_name = Lossy(name.text).into();
        stream.is_name_chosen = name.is_chosen;
    }
    stream.blocks = blocks;
    file.streams.push(stream);
    Ok(())
}
