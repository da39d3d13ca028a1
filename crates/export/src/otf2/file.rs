//! OTF2's files of records, as release 3.0 of its library writes them.
//!
//! A file is a row of chunks of one size, the last of them unpadded. A chunk is `03 42`, the numbers of its
//! first and last event as `u64`, and whole records. A record is a kind, a length and its fields.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

pub const EVENT_CHUNK: u64 = 256 << 10;
pub const DEFINITION_CHUNK: u64 = 4 << 20;
pub const CHUNK_MAGIC: [u8; 2] = [0x03, 0x42];
pub const CHUNK_HEAD: u64 = 18;
const END: [u8; 2] = [0x02, 0x01];
/// Stands for no definition.
pub const UNDEFINED: u64 = u64::MAX;

/// Appending the format's fields.
pub trait Fields {
    /// Each is a count of bytes, then that many.
    fn compact(&mut self, numbers: &[u64]) -> &mut Self;
    fn bytes(&mut self, bytes: &[u8]) -> &mut Self;
    fn record(&mut self, kind: u8, fill: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self;
}

impl Fields for Vec<u8> {
    #[inline]
    fn compact(&mut self, numbers: &[u64]) -> &mut Self {
        for &number in numbers {
            let count = 8 - number.leading_zeros() as usize / 8;
            match number {
                UNDEFINED => self.bytes(&[0xFF]),
                _ => self.bytes(&[count as u8]).bytes(&number.to_le_bytes()[..count]),
            };
        }
        self
    }

    #[inline]
    fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.extend_from_slice(bytes);
        self
    }

    fn record(&mut self, kind: u8, fill: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        let start = self.bytes(&[kind, 0xFF]).len();
        match fill(self).len() - start {
            short @ ..0xFF => self[start - 1] = short as u8,
            long => drop(self.splice(start..start, (long as u64).to_le_bytes())),
        }
        self
    }
}

/// A file being written. It is open only while it is flushed, since a trace may have thousands.
pub struct Chunked {
    path: PathBuf,
    chunk_size: u64,
    chunk_start: u64,
    flushed: u64,
    buffer: Vec<u8>,
    pub events: u64,
}

impl Chunked {
    pub fn new(path: PathBuf, chunk_size: u64) -> Self {
        let mut file = Self { path, chunk_size, chunk_start: 0, flushed: 0, buffer: Vec::new(), events: 0 };
        file.start_chunk();
        file
    }

    fn start_chunk(&mut self) {
        self.buffer.bytes(&CHUNK_MAGIC).bytes(&(self.events + 1).to_le_bytes()).bytes(&[0; 8]);
    }

    /// Adds records that stay in one chunk, and flushes if the buffer has reached `most_buffered`.
    #[inline]
    pub fn add(&mut self, records: &[u8], most_buffered: usize) -> io::Result<()> {
        let chunk_end = self.chunk_start + self.chunk_size;
        if self.flushed + (self.buffer.len() + records.len() + END.len()) as u64 >= chunk_end {
            self.buffer.resize((chunk_end - self.flushed) as usize, 0);
            self.flush()?;
            self.chunk_start = chunk_end;
            self.start_chunk();
        }
        if self.buffer.bytes(records).len() >= most_buffered {
            self.flush()?;
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<File> {
        let file = File::options().write(true).create(true).truncate(false).open(&self.path)?;
        file.write_all_at(&self.buffer, self.flushed)?;
        file.write_all_at(&self.events.to_le_bytes(), self.chunk_start + 10)?;
        self.flushed += self.buffer.len() as u64;
        self.buffer.clear();
        Ok(file)
    }

    pub fn finish(mut self) -> io::Result<File> {
        self.buffer.bytes(&END);
        self.flush()
    }
}
