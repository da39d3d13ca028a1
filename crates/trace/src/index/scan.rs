//! Walking over the blocks of a file that may be damaged, cut short or still growing.

use std::fs;
use std::io;

use rangemark_format::block::{BlockHead, HEAD_SIZE, MAGIC};
use rangemark_format::u32_at;

use crate::sys::FileAt;

/// Reads up to `length` bytes at `offset` into `bytes`; fewer at the end of the file.
pub(crate) fn read_at(file: &fs::File, offset: u64, length: usize, bytes: &mut Vec<u8>) -> io::Result<()> {
    bytes.resize(length, 0);
    let mut done = 0;
    while done < length {
        match file.read_at(&mut bytes[done..], offset + done as u64) {
            Ok(0) => break,
            Ok(more) => done += more,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    bytes.truncate(done);
    Ok(())
}

#[derive(Clone, Copy)]
pub(crate) struct FoundBlock {
    pub head: BlockHead,
    /// Where the body is.
    pub offset: u64,
}

/// Finds the blocks between two offsets, reading little more than their heads.
pub(super) struct Scanner<'a> {
    file: &'a fs::File,
    window: Vec<u8>,
    window_offset: u64,
    pub at: u64,
    end: u64,
    /// Bytes passed over that were neither a block, nor padding, nor a head that a kill tore.
    pub garbage: u64,
}

impl<'a> Scanner<'a> {
    pub fn new(file: &'a fs::File, at: u64, end: u64) -> Self {
        Self { file, window: Vec::new(), window_offset: 0, at, end, garbage: 0 }
    }

    /// `length` bytes at `offset`, or fewer at the end of the file.
    pub fn bytes(&mut self, offset: u64, length: usize) -> io::Result<&[u8]> {
        if offset < self.window_offset
            || offset + length as u64 > self.window_offset + self.window.len() as u64
        {
            // Read ahead further among small blocks than after jumping over a large one.
            let near = offset.wrapping_sub(self.window_offset) <= self.window.len() as u64;
            read_at(self.file, offset, length.max(if near { 32 << 10 } else { 512 }), &mut self.window)?;
            self.window_offset = offset;
        }
        let rest = &self.window[(offset - self.window_offset) as usize..];
        Ok(&rest[..length.min(rest.len())])
    }

    /// The next block with an intact head. Its body is not checked.
    pub fn next(&mut self) -> io::Result<Option<FoundBlock>> {
        // From the first to the last word passed over that is not zero.
        let mut dirty = 0..0;
        let mut found = None;
        while self.at < self.end {
            let bytes = self.bytes(self.at, HEAD_SIZE)?;
            let Some(word) = u32_at(bytes, 0) else { break };
            if let Some(head) = if word == MAGIC { BlockHead::decode(bytes) } else { None } {
                let offset = self.at + HEAD_SIZE as u64;
                self.at = offset + u64::from(head.length);
                found = Some(FoundBlock { head, offset });
                break;
            }
            if word != 0 {
                if dirty.is_empty() {
                    dirty.start = self.at;
                }
                dirty.end = self.at + 4;
            }
            self.at += 4;
        }
        if dirty.end - dirty.start >= HEAD_SIZE as u64 {
            self.garbage += dirty.end - dirty.start;
        }
        Ok(found)
    }
}
