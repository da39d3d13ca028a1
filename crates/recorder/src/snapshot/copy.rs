//! Copying a trace file while it is being written.
//!
//! Each part goes to the offset that it has in the original, in this order:
//!
//! 1. The ring but for its newest part, oldest first, to stay ahead of the writers. That is most of the time, during which
//!    the program's other threads get on with what the slow request has held up.
//! 2. The tables of open tasks. A task that closes after this is in the copy as closed.
//! 3. The buffers, each between two equal readings of its sequence number. This is the moment that the copy shows.
//! 4. The rest of the ring, which now has every block that has left a buffer.
//! 5. All other blocks, and so every name that is used.
//! 6. The header, which tells a reader to trust no block that is newer than its thread's buffer.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::fmt;
use std::ops::Range;

use rangemark_format::block::{self, BlockHead, HEAD_SIZE};
use rangemark_format::header::{self, Header};
use rangemark_format::{u32_at, u64_at};

use crate::process::{NoteText, padded_text};
use crate::sys::{BlockedSignals, Fd, Mapping, OpenFile, OpenMode, OsError, OsErrorKind, OsResult};

/// It holds the largest buffer.
const CHUNK: usize = 256 << 10;
const WINDOW: usize = 16 << 10;
/// A block that has its place in the ring but is not written yet lies within this much of the ring's cursor.
const NEWEST_PART: u64 = 1 << 20;
const MAX_BUFFER_TRIES: usize = 16;

/// Copies one file of a trace to a new one, from outside its process.
pub fn copy_file(from: &CStr, to: &CStr) -> Result<(), impl fmt::Display + use<>> {
    let source = OpenFile::open(from, OpenMode::Read)?;
    copy(source.fd, to, &BlockedSignals::new())
}

pub(super) fn copy(source: Fd, to: &CStr, signals: &BlockedSignals) -> OsResult<()> {
    let target = OpenFile::open(to, OpenMode::CreateNew)?;
    let memory = Mapping::zeroed(WINDOW + CHUNK)?;
    // SAFETY: the mapping has that size, nothing else refers to it, and it outlives the slice.
    let bytes = unsafe { std::slice::from_raw_parts_mut(memory.start().as_ptr(), WINDOW + CHUNK) };
    let (window, chunk) = bytes.split_at_mut(WINDOW);
    let mut copier = FileCopier { source, target: target.fd, chunk, signals };

    let Ok(Header { ring_size, .. }) = Header::decode(source.read_at(&mut window[..header::SIZE], 0)?) else {
        return Err(OsError::new("reading the header", OsErrorKind::InputOutput));
    };
    let after_ring = (header::SIZE as u64).saturating_add(ring_size);
    let first_cursor = copier.ring_cursor()?;
    let newest_part = first_cursor.saturating_sub(NEWEST_PART);
    copier.copy_ring(first_cursor.saturating_sub(ring_size)..newest_part, ring_size)?;
    copier.copy_blocks(Part::Tables, after_ring, window)?;
    copier.copy_blocks(Part::Buffers, after_ring, window)?;
    let cursor = copier.ring_cursor()?;
    copier.copy_ring(newest_part.max(cursor.saturating_sub(ring_size))..cursor, ring_size)?;
    copier.copy_blocks(Part::Others, after_ring, window)?;
    copier.copy_header(cursor, after_ring)
}

/// Adds a sentence to a finished copy.
pub(super) fn append_note(path: &CStr, note: &mut NoteText, signals: &BlockedSignals) -> OsResult<()> {
    let file = OpenFile::open(path, OpenMode::ReadWrite)?;
    let head = padded_text(BlockHead { kind: block::NOTE, ..BlockHead::default() }, note);
    let end = file.fd.status()?.size.next_multiple_of(4);
    file.fd.write_at(&head.sealed(note.as_bytes()).encode(), note.as_bytes(), end, signals)
}

/// The blocks after the ring.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    Tables,
    Buffers,
    Others,
}

impl Part {
    fn of(head: &BlockHead) -> Self {
        match head.kind {
            block::OPEN_TASKS | block::OPEN_TASKS_1 => Self::Tables,
            block::BUFFER => Self::Buffers,
            _ => Self::Others,
        }
    }
}

struct FileCopier<'a> {
    source: Fd,
    target: Fd,
    chunk: &'a mut [u8],
    signals: &'a BlockedSignals,
}

impl FileCopier<'_> {
    fn long_at(&self, offset: u64) -> OsResult<u64> {
        Ok(u64_at(self.source.read_at(&mut [0; 8], offset)?, 0).unwrap_or(0))
    }

    fn ring_cursor(&self) -> OsResult<u64> {
        self.long_at(header::RING_CURSOR as u64)
    }

    fn copy_bytes(&mut self, Range { mut start, end }: Range<u64>) -> OsResult<()> {
        while start < end {
            let length = (end - start).min(CHUNK as u64);
            let bytes = self.source.read_at(&mut self.chunk[..length as usize], start)?;
            if bytes.is_empty() {
                break;
            }
            self.target.write_at(bytes, &[], start, self.signals)?;
            start += length;
        }
        Ok(())
    }

    /// The positions count laps, and are at most one apart.
    fn copy_ring(&mut self, Range { mut start, end }: Range<u64>, ring_size: u64) -> OsResult<()> {
        while start < end {
            let length = (end - start).min(ring_size - start % ring_size);
            let offset = header::SIZE as u64 + start % ring_size;
            self.copy_bytes(offset..offset + length)?;
            start += length;
        }
        Ok(())
    }

    /// Neighbouring blocks are copied together, since a file may have very many names.
    fn copy_blocks(&mut self, part: Part, mut offset: u64, window: &mut [u8]) -> OsResult<()> {
        let end = self.source.status()?.size;
        let mut neighbours = 0..0;
        while offset + HEAD_SIZE as u64 <= end {
            let bytes = self.source.read_at(window, offset)?;
            let mut at = 0;
            while at + HEAD_SIZE <= bytes.len() {
                let Some(head) = BlockHead::decode(&bytes[at..]) else {
                    at += 4;
                    continue;
                };
                let start = offset + at as u64;
                at += HEAD_SIZE + head.length as usize;
                if Part::of(&head) != part {
                    continue;
                }
                if part == Part::Buffers {
                    self.copy_buffer(start, &head)?;
                    continue;
                }
                if neighbours.end != start {
                    self.copy_bytes(std::mem::replace(&mut neighbours, start..start))?;
                }
                neighbours.end = offset + at as u64;
            }
            if at == 0 {
                break;
            }
            offset += at as u64;
        }
        self.copy_bytes(neighbours)
    }

    /// A buffer that is empty, or that its thread reuses during every try, is left out. Its records are in blocks then.
    fn copy_buffer(&mut self, offset: u64, head: &BlockHead) -> OsResult<()> {
        let inner = offset + HEAD_SIZE as u64;
        for _ in 0..MAX_BUFFER_TRIES {
            let Some(found) = BlockHead::decode_growing(self.source.read_at(&mut [0; HEAD_SIZE], inner)?)
            else {
                continue;
            };
            // The kernel may copy the length while it changes; the next reading is then no smaller than the truth.
            let again = u32_at(self.source.read_at(&mut [0; 4], inner + block::LENGTH as u64)?, 0);
            let length = found.length.min(again.unwrap_or(0));
            let size = (HEAD_SIZE + length as usize).min(head.length as usize).min(CHUNK);
            let size = self.source.read_at(&mut self.chunk[..size], inner)?.len();
            if size >= HEAD_SIZE && self.long_at(inner + block::SEQUENCE as u64)? == found.sequence {
                self.chunk[block::LENGTH..][..4].copy_from_slice(&length.to_le_bytes());
                return self.target.write_at(&head.encode(), &self.chunk[..size], offset, self.signals);
            }
        }
        Ok(())
    }

    fn copy_header(&mut self, ring_cursor: u64, after_ring: u64) -> OsResult<()> {
        let page = &mut self.chunk[..header::SIZE];
        self.source.read_at(page, 0)?;
        let state = u64_at(page, header::STATE).unwrap_or(0) | header::STATE_SNAPSHOT;
        // The copy must be as long as its last block says, even if that is a buffer whose end was not copied.
        let written = self.source.status()?.size.max(after_ring).next_multiple_of(4) + 4;
        self.target.write_at(&[0; 4], &[], written - 4, self.signals)?;
        for (at, value) in
            [(header::WRITTEN, written), (header::RING_CURSOR, ring_cursor), (header::STATE, state)]
        {
            page[at..at + 8].copy_from_slice(&value.to_le_bytes());
        }
        self.target.write_at(page, &[], 0, self.signals)
    }
}
