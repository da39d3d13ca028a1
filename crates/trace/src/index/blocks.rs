//! Finding a file's blocks, in buffers, in the ring and after it, and sorting them into streams.

use std::sync::Mutex;
use std::{fs, io};

use rangemark_recorder::format::block::{self, HEAD_SIZE, Head, OpenTask};
use rangemark_recorder::format::{checksum, header, record, u32_at, u64_at};
use rangemark_recorder::text::Lossy;

use super::names::{self, Table};
use super::scan::{Scanner, read_at};
use super::{Block, File, Stream};
use crate::Ending;
use crate::order::{Order, grouped};
use crate::records::{self, Record};

impl File {
    /// Reads all but the bodies of events. A running writer moves records from buffers to the file and
    /// writes a name before its first use, so the order must be: buffers, then blocks, then names.
    pub(super) fn find_blocks(
        &mut self,
        handle: &fs::File,
        ring_size: u64,
        table: &Mutex<Table>,
    ) -> io::Result<Vec<Block>> {
        let after_ring = header::SIZE as u64 + ring_size;
        let mut found = Vec::new();
        if self.growing {
            let mut scanner = Scanner::new(handle, after_ring, handle.metadata()?.len());
            while let Some((head, offset)) = scanner.next()? {
                self.read_mapped(handle, head, offset, &mut found)?;
            }
        }
        if self.flight {
            self.read_ring(handle, ring_size, &mut found)?;
        }
        let mut scanner = Scanner::new(handle, after_ring, handle.metadata()?.len());
        let (mut names, mut torn) = (Vec::new(), 0);
        while let Some((head, offset)) = scanner.next()? {
            match head.kind {
                block::EVENTS => found.push(Block { head, offset, buffered: false, copy: None, first_id: 0 }),
                block::NAME | block::NOTE | block::THREAD_NAME => {
                    let body = scanner.bytes(offset, head.length as usize)?;
                    let text = || Lossy(body.get(..head.stream as usize).unwrap_or(body)).to_string();
                    match head.kind {
                        // A name that a kill tore was never used. If damage did it, its uses will tell.
                        _ if checksum(body) != head.body_sum => torn += u64::from(head.length),
                        block::NAME => names.push(body.to_vec()),
                        block::NOTE => self.notes.push(text()),
                        _ => self.thread_names.push((head.tid, head.last_tick, text())),
                    }
                }
                _ if !self.growing => self.read_mapped(handle, head, offset, &mut found)?,
                _ => {}
            }
        }
        let torn = if self.about.ending == Ending::Exited { torn } else { 0 };
        self.garbage += if self.growing { 0 } else { scanner.garbage + torn };
        self.names = names::add(table, &names);
        Ok(found)
    }

    /// Reads a block that the writer has mapped, and changes in place.
    fn read_mapped(
        &mut self,
        handle: &fs::File,
        outer: Head,
        offset: u64,
        found: &mut Vec<Block>,
    ) -> io::Result<()> {
        let mut body = Vec::new();
        if outer.kind == block::OPEN_TASKS {
            read_at(handle, offset, outer.length as usize, &mut body)?;
            let entries = body
                .chunks_exact(OpenTask::SIZE)
                .map(|entry| [0, 8, 16, 24].map(|at| u64_at(entry, at).unwrap_or(0)));
            self.open_tasks.0.extend(entries.filter_map(OpenTask::decode));
        }
        if outer.kind != block::BUFFER {
            return Ok(());
        }
        let read_head = || {
            let mut bytes = Vec::new();
            read_at(handle, offset, HEAD_SIZE, &mut bytes)?;
            io::Result::Ok((Head::decode_growing(&bytes), u64_at(&bytes, block::SEQUENCE).unwrap_or(0)))
        };
        // A busy thread may reuse its buffer during each try. Its records are in the file then.
        for _ in 0..if self.growing { 16 } else { 1 } {
            let (Some(mut head), _) = read_head()? else {
                self.garbage += if !self.growing && read_head()?.1 != 0 { HEAD_SIZE as u64 } else { 0 };
                continue;
            };
            // The kernel may copy the length while it changes; the next reading is then no smaller than the truth.
            let again = read_head()?.0.map_or(0, |again| again.length);
            let length = head.length.min(again).min(outer.length.saturating_sub(HEAD_SIZE as u32));
            read_at(handle, offset + HEAD_SIZE as u64, length as usize, &mut body)?;
            if read_head()?.1 == head.sequence {
                head.length = body.len() as u32;
                summarise(&mut head, &body);
                let copy = self.growing.then(|| body.into());
                found.push(Block {
                    head,
                    offset: offset + HEAD_SIZE as u64,
                    buffered: true,
                    copy,
                    first_id: 0,
                });
                break;
            }
        }
        Ok(())
    }

    /// Finds the whole blocks in the flight recorder's ring, among the remains of overwritten ones.
    fn read_ring(&mut self, handle: &fs::File, size: u64, found: &mut Vec<Block>) -> io::Result<()> {
        let mut scanner = Scanner::new(handle, 0, 0);
        let cursor = u64_at(scanner.bytes(header::RING_CURSOR as u64, 8)?, 0).unwrap_or(0);
        self.wrapped = cursor > size;
        let end = (header::SIZE as u64 + size.min(cursor)).min(handle.metadata()?.len());
        let mut scanner = Scanner::new(handle, header::SIZE as u64, end);
        while let Some((head, offset)) = scanner.next()? {
            let body = scanner.bytes(offset, head.length as usize)?;
            if head.kind == block::EVENTS && checksum(body) == head.body_sum {
                found.push(Block {
                    head,
                    offset,
                    buffered: false,
                    copy: self.growing.then(|| body.into()),
                    first_id: 0,
                });
            } else {
                // Newer blocks may lie inside this one's extent.
                scanner.at = offset;
            }
        }
        Ok(())
    }

    /// Sorts blocks into streams, each block once.
    pub(super) fn arrange(&mut self, handle: &fs::File, found: Vec<Block>) -> io::Result<()> {
        let mut scanner = Scanner::new(handle, 0, 0);
        for mut blocks in grouped(found, |block| block.head.stream) {
            // A buffer beats its copy in the file, which a kill may have torn; a second try beats the first.
            blocks.order_by_key(|block| (block.head.sequence, !block.buffered, u64::MAX - block.offset));
            blocks.dedup_by_key(|block| block.head.sequence);
            let follows = |pair: &[Block]| pair[0].head.sequence.wrapping_add(1) == pair[1].head.sequence;
            if let Some(buffer) = blocks.iter().position(|block| block.buffered).filter(|_| self.growing) {
                blocks.truncate(buffer + 1);
            }
            if self.wrapped {
                blocks.drain(..blocks.windows(2).rposition(|pair| !follows(pair)).map_or(0, |gap| gap + 1));
            } else if self.growing {
                // What follows a gap was written while the file was being read.
                blocks.truncate(
                    blocks
                        .iter()
                        .zip(1..)
                        .take_while(|(block, sequence)| block.head.sequence == *sequence)
                        .count(),
                );
            } else if let Some(last) = blocks.last() {
                self.missing_blocks = self
                    .missing_blocks
                    .saturating_add(last.head.sequence.saturating_sub(blocks.len() as u64));
            }
            let (Some(first), Some(last)) = (blocks.first(), blocks.last()) else { continue };
            let start = match &last.copy {
                Some(copy) => copy,
                None => scanner.bytes(last.offset, last.head.length.min(128) as usize)?,
            };
            self.streams.push(Stream {
                tid: first.head.tid,
                first_tick: first.head.first_tick,
                last_tick: last.head.last_tick,
                flags: blocks.iter().fold(0, |flags, block| flags | block.head.flags),
                name: thread_name(start).unwrap_or_default(),
                blocks,
            });
        }
        Ok(())
    }
}

/// Fills in what the writer would have, had it drained this buffer.
fn summarise(head: &mut Head, body: &[u8]) {
    let mut at = 0;
    head.last_tick = head.first_tick;
    while let Some((record, tick, next)) = records::decode(body, at, head.last_tick) {
        (head.last_tick, at) = (tick, next);
        head.flags |= match record {
            Record::Other { kind: record::END_BELOW, .. } => block::FLAG_CROSSED,
            Record::Other { kind: record::CANCEL, .. } => block::FLAG_KEYED | block::FLAG_CANCELS,
            Record::Other { kind: record::OPEN..=record::ANNOTATE_KEY, .. } => block::FLAG_KEYED,
            Record::Other { kind: record::ARGS, payload, .. }
                if records::arguments(payload).any(|arg| arg.0 == record::key::TASK) =>
            {
                block::FLAG_KEYED
            }
            _ => 0,
        };
    }
}

fn thread_name(body: &[u8]) -> Option<(bool, String)> {
    let (Record::Other { kind: record::THREAD, payload, .. }, ..) = records::decode(body, 0, 0)? else {
        return None;
    };
    Some((u32_at(payload, 0)? == 1, Lossy(records::split_text(&payload[4..])?.0).to_string()))
}
