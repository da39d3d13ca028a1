//! Finding a file's blocks: in the threads' buffers, in the flight recorder's ring, and after it.
//!
//! The writer may be running. It moves records from buffers to the file, so those are read in that order, and none is
//! missed on its way. The tables of open tasks come next, so that no task in them has ended in the blocks already read.
//! Names are written before their first use, and so are read last. Whatever the writer may overwrite is copied.

use std::ops::Range;
use std::{fs, io};

use rangemark_format::block::{self, BlockHead, HEAD_SIZE, OpenTask, TaskName};
use rangemark_format::record::{self, RecordPosition};
use rangemark_format::text::Lossy;
use rangemark_format::{checksum, header, u64_at};

use super::file::{GivenThreadName, IndexedBlock};
use super::scan::{FoundBlock, Scanner, read_at};
use crate::maps::{NumberMap, index_of_numbers};

/// A busy thread may reuse its buffer during each try to copy it. Its records are in the file then.
const MAX_BUFFER_TRIES: usize = 16;

/// All of a file but the bodies of events.
#[derive(Default)]
pub(crate) struct FileContents {
    pub recorders: Vec<RecorderContents>,
    /// From the number of a guest, or 0, to an index into `recorders`.
    indices: NumberMap,
    pub guests: Vec<FoundBlock>,
    /// The flight recorder has dropped old events.
    pub has_wrapped: bool,
    /// It means nothing if the file was being written.
    pub unreadable_bytes: u64,
    /// It has only what is new in a followed file.
    pub is_part: bool,
    is_growing: bool,
}

/// What one process wrote.
#[derive(Default)]
pub(crate) struct RecorderContents {
    #[cfg_attr(not(feature = "follow"), expect(dead_code))]
    pub guest: u32,
    pub blocks: Vec<IndexedBlock>,
    pub definitions: Vec<Definition>,
    pub notes: Vec<String>,
    pub given_thread_names: Vec<GivenThreadName>,
    pub open_tasks: Vec<(OpenTask, TaskName)>,
    /// Bytes of names and notes that fail their checksum.
    pub torn_bytes: u64,
    pub unknown_blocks: u64,
}

/// A block that says what an id stands for: a name, a device, a queue or shared fields.
#[derive(Clone)]
pub(crate) struct Definition {
    pub kind: u16,
    pub body: Vec<u8>,
}

impl FileContents {
    #[cfg(feature = "follow")]
    pub fn of_growing_file() -> Self {
        Self { is_growing: true, ..Self::default() }
    }

    pub fn find(file: &fs::File, ring_size: u64, is_growing: bool) -> io::Result<Self> {
        let mut contents = Self { is_growing, ..Self::default() };
        let after_ring = header::SIZE as u64 + ring_size;
        let mut task_tables = Vec::new();
        if is_growing {
            let mut scanner = Scanner::new(file, after_ring, file.metadata()?.len());
            while let Some(found) = scanner.next()? {
                match found.head.kind {
                    block::BUFFER => contents.read_buffer(file, found)?,
                    block::OPEN_TASKS | block::OPEN_TASKS_1 => task_tables.push(found),
                    _ => {}
                }
            }
        }
        if ring_size > 0 {
            let mut page = Vec::new();
            read_at(file, 0, header::SIZE, &mut page)?;
            let cursor = header::LiveFields(&page).ring_cursor();
            contents.has_wrapped = cursor > ring_size;
            contents.read_ring(file, 0..ring_size.min(cursor))?;
        }
        for &table in &task_tables {
            contents.read_open_tasks(file, table)?;
        }

        let mut scanner = Scanner::new(file, after_ring, file.metadata()?.len());
        while let Some(found) = scanner.next()? {
            let FoundBlock { head, offset } = found;
            match head.kind {
                block::EVENTS => {
                    contents.add_events(head.guest, IndexedBlock { head, offset, ..Default::default() })
                }
                block::NAME
                | block::DEVICE
                | block::QUEUE
                | block::FIELDS
                | block::NOTE
                | block::THREAD_NAME => {
                    contents
                        .of_guest(head.guest)
                        .add_small_block(head, scanner.bytes(offset, head.length as usize)?);
                }
                block::GUEST => contents.guests.push(found),
                block::BUFFER | block::OPEN_TASKS | block::OPEN_TASKS_1 if is_growing => {}
                block::BUFFER => contents.read_buffer(file, found)?,
                block::OPEN_TASKS | block::OPEN_TASKS_1 => contents.read_open_tasks(file, found)?,
                _ => contents.of_guest(head.guest).unknown_blocks += 1,
            }
        }
        contents.unreadable_bytes += scanner.garbage;
        Ok(contents)
    }

    /// The file's own process is guest 0.
    pub fn of_guest(&mut self, guest: u32) -> &mut RecorderContents {
        let index = index_of_numbers(&mut self.indices, [guest.into(), 0], self.recorders.len());
        if index == self.recorders.len() {
            self.recorders.push(RecorderContents { guest, ..RecorderContents::default() });
        }
        &mut self.recorders[index]
    }

    fn add_events(&mut self, guest: u32, block: IndexedBlock) {
        self.of_guest(guest).blocks.push(block);
    }

    pub fn read_open_tasks(
        &mut self,
        file: &fs::File,
        FoundBlock { head, offset }: FoundBlock,
    ) -> io::Result<()> {
        let mut body = Vec::new();
        read_at(file, offset, head.length as usize, &mut body)?;
        let size = if head.kind == block::OPEN_TASKS { OpenTask::ENTRY_SIZE } else { OpenTask::SIZE };
        for entry in body.chunks_exact(size) {
            if let Some(task) = OpenTask::decode_entry(entry) {
                self.of_guest(head.guest).open_tasks.push(task);
            }
        }
        Ok(())
    }

    /// Copies the block in a buffer between two equal readings of its sequence number.
    pub fn read_buffer(&mut self, file: &fs::File, buffer: FoundBlock) -> io::Result<()> {
        let mut head_bytes = Vec::new();
        let mut body = Vec::new();
        let offset = buffer.offset + HEAD_SIZE as u64;
        let sequence = |head_bytes: &[u8]| u64_at(head_bytes, block::SEQUENCE).unwrap_or(0);
        for _ in 0..if self.is_growing { MAX_BUFFER_TRIES } else { 1 } {
            read_at(file, buffer.offset, HEAD_SIZE, &mut head_bytes)?;
            let Some(mut head) = BlockHead::decode_growing(&head_bytes) else {
                if sequence(&head_bytes) != 0 {
                    self.unreadable_bytes += HEAD_SIZE as u64;
                }
                continue;
            };
            // The kernel may copy the length while it changes; the next reading is then no smaller than the truth.
            read_at(file, buffer.offset, HEAD_SIZE, &mut head_bytes)?;
            let second_length = BlockHead::decode_growing(&head_bytes).unwrap_or_default().length;
            let length =
                head.length.min(second_length).min(buffer.head.length.saturating_sub(HEAD_SIZE as u32));
            read_at(file, offset, length as usize, &mut body)?;
            read_at(file, buffer.offset, HEAD_SIZE, &mut head_bytes)?;
            if sequence(&head_bytes) == head.sequence {
                complete_head(&mut head, &body);
                let copy = if self.is_growing { Some(body) } else { None };
                let block = IndexedBlock { head, offset, is_buffered: true, copy, ..Default::default() };
                self.add_events(buffer.head.guest, block);
                break;
            }
        }
        Ok(())
    }

    /// Finds the whole blocks in a stretch of the flight recorder's ring, among the remains of overwritten ones.
    pub fn read_ring(&mut self, file: &fs::File, stretch: Range<u64>) -> io::Result<()> {
        let end = (header::SIZE as u64 + stretch.end).min(file.metadata()?.len());
        let mut scanner = Scanner::new(file, header::SIZE as u64 + stretch.start, end);
        while let Some(FoundBlock { head, offset }) = scanner.next()? {
            let body = scanner.bytes(offset, head.length as usize)?;
            if checksum(body) != head.body_sum {
                // Newer blocks may lie inside this one's extent.
                scanner.at = offset;
            } else if head.kind == block::EVENTS {
                let copy = if self.is_growing { Some(body.to_vec()) } else { None };
                self.add_events(head.guest, IndexedBlock { head, offset, copy, ..Default::default() });
            } else {
                self.of_guest(head.guest).unknown_blocks += 1;
            }
        }
        Ok(())
    }
}

impl RecorderContents {
    pub fn add_small_block(&mut self, head: BlockHead, body: &[u8]) {
        // A name that a kill tore was never used. If damage did it, its uses will tell.
        if checksum(body) != head.body_sum {
            self.torn_bytes += u64::from(head.length);
            return;
        }
        match head.kind {
            block::NOTE => self.notes.push(Lossy(head.text(body)).into()),
            block::THREAD_NAME => {
                let name = Lossy(head.text(body)).into();
                self.given_thread_names.push(GivenThreadName { tid: head.tid, tick: head.last_tick, name });
            }
            kind => self.definitions.push(Definition { kind, body: body.to_vec() }),
        }
    }
}

/// Fills in what the writer would have, had it drained this buffer.
fn complete_head(head: &mut BlockHead, body: &[u8]) {
    let mut position = RecordPosition { offset: 0, tick: head.first_tick };
    while let Some((record, next)) = record::decode(body, position) {
        head.flags |= record.block_flags();
        position = next;
    }
    head.length = body.len() as u32;
    head.last_tick = position.tick;
}
