//! The index of one file: its header, names, notes, and the blocks of each stream in order.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{fs, io};

use rangemark_recorder::format::block::{self, HEAD_SIZE, Head, OpenTask};
use rangemark_recorder::format::header::{self, Anchor, Header, Refusal};
use rangemark_recorder::format::{checksum, control, record, u32_at, u64_at};
use rangemark_recorder::text::Lossy;

use super::names::{self, Table};
use super::scan::{Scanner, is_locked, read_at};
use crate::order::{Order, grouped};
use crate::records::{self, Record};
use crate::{Count, Ending, Problem, Process};

pub(crate) struct Block {
    pub head: Head,
    /// Where the body is.
    pub offset: u64,
    /// It is still in a thread's buffer, and so has no checksum.
    pub buffered: bool,
    /// The body, where a running writer may change the file's.
    pub copy: Option<Box<[u8]>>,
    /// The id of what its first word begins. Each word has an id, so ids need no counting.
    pub first_id: u64,
}

impl Block {
    /// Puts the body into `body`; false if it is damaged.
    pub fn read(&self, file: &fs::File, body: &mut Vec<u8>) -> io::Result<bool> {
        if let Some(copy) = &self.copy {
            copy[..].clone_into(body);
            return Ok(true);
        }
        read_at(file, self.offset, self.head.length as usize, body)?;
        Ok(self.buffered || checksum(body) == self.head.body_sum)
    }
}

/// The blocks of one thread in one file; at least one.
pub(crate) struct Stream {
    pub blocks: Vec<Block>,
    pub tid: u32,
    pub first_tick: u64,
    pub last_tick: u64,
    /// The flags of all its blocks.
    pub flags: u16,
    /// The thread's name, and whether the program chose it.
    pub name: (bool, String),
}

pub(crate) struct File {
    pub path: PathBuf,
    pub about: Process,
    pub process_key: u64,
    pub boot: u64,
    pub clock_kind: u32,
    /// The writer may have been running while the file was indexed.
    pub growing: bool,
    pub flight: bool,
    /// The flight recorder has dropped old events.
    pub wrapped: bool,
    pub counts: Vec<(Count, u64)>,
    pub anchors: Vec<Anchor>,
    pub notes: Vec<String>,
    pub streams: Vec<Stream>,
    /// The flight recorder's open tasks, and the id of the first.
    pub open_tasks: (Vec<OpenTask>, u64),
    /// Names given by other threads: tid, tick, name.
    pub thread_names: Vec<(u32, u64, String)>,
    /// From the file's ids to the trace's.
    pub names: Vec<u32>,
    pub missing_blocks: u64,
    pub garbage: u64,
    /// Bytes missing from the end.
    pub cut: u64,
    pub clock: usize,
    pub process: usize,
}

impl File {
    /// The inner error says why a file is of no use, though it may well have been a trace.
    pub(super) fn open(path: &Path, table: &Mutex<Table>) -> Result<Result<Self, &'static str>, Problem> {
        if !fs::metadata(path)?.is_file() {
            return Err(Problem::NotATrace);
        }
        let (handle, mut page) = (fs::File::open(path)?, Vec::new());
        read_at(&handle, 0, header::SIZE, &mut page)?;
        let about = match Header::decode(&page) {
            Ok(about) if about.ring_size < 1 << 61 => about,
            Err(Refusal::NotATrace) => return Err(Problem::NotATrace),
            Err(Refusal::Newer(version)) => return Err(Problem::Newer(version)),
            _ if page.is_empty() && !super::is_trace_file(path) => return Err(Problem::NotATrace),
            _ if page.is_empty() => {
                return Ok(Err(
                    "it is empty: its process could not write to it (a full disk?) or had only just begun",
                ));
            }
            _ => return Ok(Err("its header is damaged")),
        };
        let locked = is_locked(&handle);
        let exited = u64_at(&page, header::STATE).unwrap_or(0) & header::STATE_EXITED != 0;
        let mut file = Self::new(path, &about, locked == Some(true), locked.unwrap_or(!exited));
        let written = u64_at(&page, header::WRITTEN).unwrap_or(0).max(header::SIZE as u64);
        file.cut = written.saturating_sub(handle.metadata()?.len());
        file.read_changing_fields(&page);
        let found = file.find_blocks(&handle, about.ring_size, table)?;
        file.arrange(&handle, found)?;
        if file.growing {
            read_at(&handle, 0, header::SIZE, &mut page)?;
            file.read_changing_fields(&page);
        }
        Ok(Ok(file))
    }

    fn new(path: &Path, about: &Header<'_>, running: bool, growing: bool) -> Self {
        Self {
            path: path.into(),
            about: Process {
                host: Lossy(about.host).to_string(),
                program: Lossy(about.program).to_string(),
                pid: about.pid,
                parent_pid: about.parent_pid,
                rank: about.rank,
                forked: about.flags & header::FLAG_FORKED != 0,
                imported: about.flags & header::FLAG_IMPORTED != 0,
                ending: if running { Ending::Running } else { Ending::CutShort },
                was_paused: false,
                was_filtered: about.flags & header::FLAG_FILTERED != 0,
                first_ns: 0,
                last_ns: 0,
                shift_ns: 0,
                files: vec![path.into()],
                control: path.with_file_name(format!(".{:016x}.{}", about.process, control::EXTENSION)),
            },
            process_key: about.process,
            boot: about.boot,
            clock_kind: about.clock,
            growing,
            flight: about.ring_size > 0,
            wrapped: false,
            counts: Vec::new(),
            anchors: Vec::new(),
            notes: Vec::new(),
            streams: Vec::new(),
            open_tasks: (Vec::new(), 0),
            thread_names: Vec::new(),
            names: Vec::new(),
            missing_blocks: 0,
            garbage: 0,
            cut: 0,
            clock: 0,
            process: 0,
        }
    }

    fn read_changing_fields(&mut self, page: &[u8]) {
        let long = |at| u64_at(page, at).unwrap_or(0);
        if long(header::STATE) & header::STATE_EXITED != 0 {
            self.about.ending = Ending::Exited;
        }
        self.about.was_paused = long(header::STATE) & header::STATE_PAUSED != 0;
        self.counts =
            Count::ALL.iter().map(|&count| (count, long(header::COUNTS + 8 * count as usize))).collect();
        self.counts.retain(|count| count.1 > 0);
        let slots = page.get(header::ANCHORS..).unwrap_or_default().chunks(Anchor::SIZE);
        self.anchors = slots.take(header::ANCHOR_SLOTS).filter_map(Anchor::decode).collect();
    }

    /// Reads all but the bodies of events. A running writer moves records from buffers to the file and
    /// writes a name before its first use, so the order must be: buffers, then blocks, then names.
    fn find_blocks(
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
    fn arrange(&mut self, handle: &fs::File, found: Vec<Block>) -> io::Result<()> {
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

    pub fn is_imported(&self) -> bool {
        self.about.imported
    }

    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.streams.iter().flat_map(|stream| &stream.blocks)
    }

    /// The first and last tick that the file knows of.
    pub fn span(&self) -> (u64, u64) {
        let of_streams = self.streams.iter().flat_map(|stream| [stream.first_tick, stream.last_tick]);
        let ticks = self.anchors.iter().map(|anchor| anchor.tick).chain(of_streams);
        (ticks.clone().min().unwrap_or(0), ticks.max().unwrap_or(0))
    }

    pub(super) fn number_records(&mut self, next_id: &mut u64) {
        for block in self.streams.iter_mut().flat_map(|stream| &mut stream.blocks) {
            block.first_id = *next_id;
            *next_id += u64::from(block.head.length / 4);
        }
        self.open_tasks.1 = *next_id;
        *next_id += self.open_tasks.0.len() as u64;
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
            Record::Other { kind: record::OPEN..=record::CANCEL, .. } => block::FLAG_KEYED,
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
