//! Finding what is new in a file since it was last looked at.
//!
//! Blocks are given their places before they are written, and buffers are cut from slabs that are still empty. So what has
//! been scanned may have *gaps*, in which a block may yet appear.
//!
//! A thread's last block is given again each time, since it says which ranges are open. Its `already_read` tells the
//! reader how much of it is old.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::time::SystemTime;
use std::{fs, io};

use rangemark_format::block::{self, BlockHead, FLAG_KEYED, FLAG_LAST, HEAD_SIZE};
use rangemark_format::{checksum, header};

use super::contents::FileContents;
use super::file::IndexedBlock;
use super::scan::{FoundBlock, Scanner, read_at};
use crate::sys;

#[derive(Default)]
struct FollowedStream {
    /// The sequence number and length of the last block that was given.
    given: (u64, u32),
    /// That block, and any that was found half written.
    blocks: Vec<IndexedBlock>,
}

#[derive(Default)]
pub(crate) struct FollowedFile {
    /// Names, notes and guests, which every part needs.
    lasting: FileContents,
    buffers: Vec<FoundBlock>,
    task_tables: Vec<FoundBlock>,
    /// By guest and stream.
    streams: BTreeMap<(u32, u32), FollowedStream>,
    scanned: u64,
    gaps: Vec<Range<u64>>,
    /// Where the ring's cursor stood before the buffers were last read.
    ring_position: u64,
    /// The file's length and time, if nobody was writing to it when it was last read.
    final_state: Option<(u64, SystemTime)>,
}

fn state(metadata: &fs::Metadata) -> io::Result<(u64, SystemTime)> {
    Ok((metadata.len(), metadata.modified()?))
}

impl FollowedFile {
    /// A guest may still join a file whose own process has ended.
    pub fn may_have_more(&self, path: &Path) -> bool {
        path.metadata().and_then(|found| state(&found)).is_ok_and(|now| Some(now) != self.final_state)
    }

    /// The first time, a thread that has no tasks gives only what it wrote in the file's last `recent_ns`.
    pub fn next_part(
        &mut self,
        file: &fs::File,
        ring_size: u64,
        is_live: bool,
        recent_ns: u64,
    ) -> io::Result<FileContents> {
        let is_first = self.scanned == 0;
        self.final_state = if is_live { None } else { Some(state(&file.metadata()?)?) };
        self.scanned = self.scanned.max(header::SIZE as u64 + ring_size);
        // The order is that in which any running file is read.
        let mut new = FileContents::of_growing_file();
        self.scan(file, &mut new)?;
        let ring_position = ring_cursor(file)?;
        self.read_buffers(file, &mut new)?;
        if ring_size > 0 {
            let end = ring_cursor(file)?;
            let mut start = self.ring_position.max(end.saturating_sub(ring_size));
            while start < end {
                let length = (end - start).min(ring_size - start % ring_size);
                new.read_ring(file, start % ring_size..start % ring_size + length)?;
                start += length;
            }
            self.ring_position = ring_position;
        }
        let mut part = FileContents::of_growing_file();
        for &table in &self.task_tables {
            part.read_open_tasks(file, table)?;
        }
        self.scan(file, &mut new)?;

        let mut newest_ns = 0;
        for recorder in new.recorders {
            for block in recorder.blocks {
                newest_ns = newest_ns.max(block.head.boot_ns);
                self.streams.entry((recorder.guest, block.head.stream)).or_default().blocks.push(block);
            }
        }
        let from_ns = if is_first { newest_ns.saturating_sub(recent_ns) } else { 0 };
        for (&(guest, _), stream) in &mut self.streams {
            part.of_guest(guest).blocks.append(&mut stream.next_blocks(file, from_ns)?);
        }
        part.guests.clone_from(&self.lasting.guests);
        for lasting in &self.lasting.recorders {
            let recorder = part.of_guest(lasting.guest);
            recorder.definitions.clone_from(&lasting.definitions);
            recorder.notes.clone_from(&lasting.notes);
            recorder.given_thread_names.clone_from(&lasting.given_thread_names);
        }
        part.is_part = true;
        // Only the tables know which tasks are open, since the ring may have been lapped in the meantime.
        part.has_wrapped = ring_size > 0;
        Ok(part)
    }

    /// Looks at the gaps, and at what has been appended. Blocks of events go to `new`.
    fn scan(&mut self, file: &fs::File, new: &mut FileContents) -> io::Result<()> {
        // The length comes first, so that no block is found without all that its thread has written before it.
        let end = file.metadata()?.len();
        for gap in std::mem::take(&mut self.gaps) {
            let start =
                if is_blank(file, &gap)? { gap.start } else { self.add_blocks(file, gap.clone(), new)? };
            self.add_gap(start..gap.end);
        }
        self.scanned = self.add_blocks(file, self.scanned..end, new)?;
        Ok(())
    }

    /// Adds the blocks in a stretch, and the gaps before them. Gives the end of the last.
    fn add_blocks(
        &mut self,
        file: &fs::File,
        stretch: Range<u64>,
        new: &mut FileContents,
    ) -> io::Result<u64> {
        let mut reached = stretch.start;
        let mut scanner = Scanner::new(file, stretch.start, stretch.end);
        while let Some(found) = scanner.next()? {
            let start = found.offset - HEAD_SIZE as u64;
            self.add_gap(reached..start);
            reached = scanner.at;
            if !self.add(file, found, new)? {
                self.add_gap(start..reached);
            }
        }
        Ok(reached)
    }

    fn add_gap(&mut self, gap: Range<u64>) {
        if gap.start + HEAD_SIZE as u64 <= gap.end {
            self.gaps.push(gap);
        }
    }

    /// False if it is half written.
    fn add(&mut self, file: &fs::File, found: FoundBlock, new: &mut FileContents) -> io::Result<bool> {
        let FoundBlock { head, offset } = found;
        match head.kind {
            block::EVENTS => {
                new.of_guest(head.guest).blocks.push(IndexedBlock { head, offset, ..Default::default() })
            }
            block::BUFFER => self.buffers.push(found),
            block::OPEN_TASKS | block::OPEN_TASKS_1 => self.task_tables.push(found),
            block::GUEST => self.lasting.guests.push(found),
            block::NAME | block::DEVICE | block::QUEUE | block::FIELDS | block::NOTE | block::THREAD_NAME => {
                let mut body = Vec::new();
                read_at(file, offset, head.length as usize, &mut body)?;
                if checksum(&body) != head.body_sum {
                    return Ok(false);
                }
                self.lasting.of_guest(head.guest).add_small_block(head, &body);
            }
            _ => {}
        }
        Ok(true)
    }

    /// Copies those that have changed.
    fn read_buffers(&self, file: &fs::File, new: &mut FileContents) -> io::Result<()> {
        let mut bytes = Vec::new();
        for &buffer in &self.buffers {
            read_at(file, buffer.offset, HEAD_SIZE, &mut bytes)?;
            let Some(head) = BlockHead::decode_growing(&bytes) else { continue };
            let given = self.streams.get(&(buffer.head.guest, head.stream)).map(|stream| stream.given);
            if given < Some((head.sequence, head.length)) {
                new.read_buffer(file, buffer)?;
            }
        }
        Ok(())
    }
}

impl FollowedStream {
    fn next_blocks(&mut self, file: &fs::File, from_ns: u64) -> io::Result<Vec<IndexedBlock>> {
        let mut blocks = std::mem::take(&mut self.blocks);
        blocks.retain(|block| (block.head.sequence, block.head.length) >= self.given);
        blocks.sort_by_key(|block| (block.head.sequence, block.head.length, block.head.flags & FLAG_LAST));
        // Only the newest can be half written. It is copied, since it will be needed again.
        while let Some(newest) = blocks.last_mut().filter(|block| block.copy.is_none()) {
            let mut body = Vec::new();
            if newest.read(file, &mut body)? {
                newest.copy = Some(body);
            } else {
                self.blocks.extend(blocks.pop());
            }
        }
        // A block may be there both as a buffer and whole, and the whole one comes last.
        blocks.reverse();
        blocks.dedup_by_key(|block| block.head.sequence);
        if blocks.iter().all(|block| block.head.flags & FLAG_KEYED == 0) {
            let old = blocks.iter().position(|block| (1..=from_ns).contains(&block.head.boot_ns));
            blocks.truncate(old.map_or(usize::MAX, |index| index + 1));
        }
        blocks.reverse();
        for block in &mut blocks {
            block.is_buffered = false;
            block.already_read = if block.head.sequence == self.given.0 { self.given.1 } else { 0 };
        }
        match blocks.last() {
            // Its thread has ended, so nothing of it is given again.
            Some(last) if last.head.flags & FLAG_LAST != 0 => self.given = (u64::MAX, 0),
            Some(last) => {
                self.given = (last.head.sequence, last.head.length);
                self.blocks.push(last.clone());
            }
            None => {}
        }
        Ok(blocks)
    }
}

fn ring_cursor(file: &fs::File) -> io::Result<u64> {
    let mut start = Vec::new();
    read_at(file, 0, header::RING_CURSOR + 8, &mut start)?;
    Ok(header::LiveFields(&start).ring_cursor())
}

/// Whether a stretch has only zeros. Most of a gap is a hole in the file, which is not read.
fn is_blank(file: &fs::File, stretch: &Range<u64>) -> io::Result<bool> {
    const CHUNK: u64 = 4096;
    let mut bytes = Vec::new();
    let mut at = stretch.start;
    while at < stretch.end {
        at = sys::next_data(file, at);
        let end = stretch.end.min((at + 1).next_multiple_of(CHUNK));
        read_at(file, at, end.saturating_sub(at) as usize, &mut bytes)?;
        if bytes.iter().any(|&byte| byte != 0) {
            return Ok(false);
        }
        at = end;
    }
    Ok(true)
}
