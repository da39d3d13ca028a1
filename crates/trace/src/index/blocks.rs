//! Finding a file's blocks, in buffers, in the ring and after it, and sorting them into streams.

use std::collections::HashMap;
use std::{fs, io};

use rangemark_format::block::{self, HEAD_SIZE, Head, OpenTask, TaskName};
use rangemark_format::text::Lossy;
use rangemark_format::{checksum, header, record, u32_at, u64_at};

use super::scan::{Scanner, read_at};
use super::{Block, File, Stream};
use crate::order::{Order, grouped};
use crate::records::{self, Record};

/// All of a file but the bodies of events.
#[derive(Default)]
pub(super) struct Contents {
    /// By the number of the guest, or 0.
    pub by_writer: HashMap<u32, Written>,
    /// Each guest's number, and the offset of its header.
    pub guests: Vec<(u32, u64)>,
    /// The flight recorder has dropped old events.
    pub wrapped: bool,
    pub garbage: u64,
    growing: bool,
}

/// What one process wrote.
#[derive(Default)]
pub(super) struct Written {
    pub blocks: Vec<Block>,
    /// The bodies of its name blocks.
    pub names: Vec<Vec<u8>>,
    pub notes: Vec<String>,
    pub thread_names: Vec<(u32, u64, String)>,
    pub open_tasks: Vec<(OpenTask, TaskName)>,
    /// Bytes of names and notes that fail their checksum.
    pub torn: u64,
}

impl Contents {
    /// A running writer moves records from buffers to the file, so those are read in that order. The open tasks come
    /// next, so that none of them has ended in the blocks. Names are written before their first use, and come last.
    pub fn find(handle: &fs::File, ring_size: u64, growing: bool) -> io::Result<Self> {
        let mut contents = Self { growing, ..Self::default() };
        let after_ring = header::SIZE as u64 + ring_size;
        let mut task_tables = Vec::new();
        if growing {
            let mut scanner = Scanner::new(handle, after_ring, handle.metadata()?.len());
            while let Some((head, offset)) = scanner.next()? {
                match head.kind {
                    block::BUFFER => contents.read_buffer(handle, head, offset)?,
                    block::OPEN_TASKS | block::OPEN_TASKS_1 => task_tables.push((head, offset)),
                    _ => {}
                }
            }
        }
        if ring_size > 0 {
            contents.read_ring(handle, ring_size)?;
        }
        for (head, offset) in task_tables {
            contents.read_open_tasks(handle, head, offset)?;
        }
        let mut scanner = Scanner::new(handle, after_ring, handle.metadata()?.len());
        while let Some((head, offset)) = scanner.next()? {
            match head.kind {
                block::EVENTS => contents.of(head).blocks.push(Block::new(head, offset, false, None)),
                block::NAME | block::NOTE | block::THREAD_NAME => {
                    let (body, written) = (scanner.bytes(offset, head.length as usize)?, contents.of(head));
                    let text = || Lossy(body.get(..head.stream as usize).unwrap_or(body)).to_string();
                    match head.kind {
                        // A name that a kill tore was never used. If damage did it, its uses will tell.
                        _ if checksum(body) != head.body_sum => written.torn += u64::from(head.length),
                        block::NAME => written.names.push(body.to_vec()),
                        block::NOTE => written.notes.push(text()),
                        _ => written.thread_names.push((head.tid, head.last_tick, text())),
                    }
                }
                block::GUEST => contents.guests.push((head.guest, offset)),
                block::BUFFER if !growing => contents.read_buffer(handle, head, offset)?,
                block::OPEN_TASKS | block::OPEN_TASKS_1 if !growing => {
                    contents.read_open_tasks(handle, head, offset)?
                }
                _ => {}
            }
        }
        contents.garbage += if growing { 0 } else { scanner.garbage };
        Ok(contents)
    }

    fn of(&mut self, head: Head) -> &mut Written {
        self.by_writer.entry(head.guest).or_default()
    }

    fn read_open_tasks(&mut self, handle: &fs::File, head: Head, offset: u64) -> io::Result<()> {
        let mut body = Vec::new();
        read_at(handle, offset, head.length as usize, &mut body)?;
        let size = if head.kind == block::OPEN_TASKS { OpenTask::ENTRY_SIZE } else { OpenTask::SIZE };
        for entry in body.chunks_exact(size) {
            if let Some(task) = OpenTask::decode([0, 8, 16, 24].map(|at| u64_at(entry, at).unwrap_or(0))) {
                let name = entry[OpenTask::SIZE..].try_into().map_or(TaskName::new(0, b""), TaskName);
                self.of(head).open_tasks.push((task, name));
            }
        }
        Ok(())
    }

    fn read_buffer(&mut self, handle: &fs::File, outer: Head, offset: u64) -> io::Result<()> {
        let mut body = Vec::new();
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
                self.of(outer).blocks.push(Block::new(head, offset + HEAD_SIZE as u64, true, copy));
                break;
            }
        }
        Ok(())
    }

    /// Finds the whole blocks in the flight recorder's ring, among the remains of overwritten ones.
    fn read_ring(&mut self, handle: &fs::File, size: u64) -> io::Result<()> {
        let mut scanner = Scanner::new(handle, 0, 0);
        let cursor = u64_at(scanner.bytes(header::RING_CURSOR as u64, 8)?, 0).unwrap_or(0);
        self.wrapped = cursor > size;
        let end = (header::SIZE as u64 + size.min(cursor)).min(handle.metadata()?.len());
        let mut scanner = Scanner::new(handle, header::SIZE as u64, end);
        while let Some((head, offset)) = scanner.next()? {
            let body = scanner.bytes(offset, head.length as usize)?;
            if head.kind == block::EVENTS && checksum(body) == head.body_sum {
                let copy = self.growing.then(|| body.into());
                self.of(head).blocks.push(Block::new(head, offset, false, copy));
            } else {
                // Newer blocks may lie inside this one's extent.
                scanner.at = offset;
            }
        }
        Ok(())
    }
}

impl File {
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
            Record::Other { kind: record::NAME_TEXT, .. } => block::FLAG_NAMES,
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
