//! The bytes of OTF2's files. Numbers are little-endian.
//!
//! A file of records is a row of chunks of one size, of which only the last is not padded with zeros:
//!
//! ```text
//! chunk   03 42 | u64 number of its first event | u64 number of its last event | whole records
//! record  kind | length, or FF and a u64 length | fields
//! file    chunks | 02 01
//! ```
//!
//! Timestamps, enters and leaves have no length.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use rangemark_trace::sys::FileAt;

pub const EVENT_CHUNK_BYTES: u64 = 256 << 10;
pub const DEFINITION_CHUNK_BYTES: u64 = 4 << 20;
pub const CHUNK_HEADER_BYTES: u64 = 18;
const LAST_EVENT_OFFSET: u64 = 10;
const CHUNK_MAGIC: [u8; 2] = [0x03, 0x42];
const END_OF_FILE: [u8; 2] = [0x02, 0x01];
/// In place of an id, it stands for no definition.
pub const UNDEFINED: u64 = u64::MAX;

/// The type of an attribute or a metric.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum ValueType {
    Uint64 = 4,
    Int64 = 8,
    Double = 10,
    String = 11,
}

/// Appending the fields of records.
pub trait AppendFields {
    fn byte(&mut self, byte: u8) -> &mut Self;
    fn bytes(&mut self, bytes: &[u8]) -> &mut Self;
    /// A count of bytes, then that many. [`UNDEFINED`] is `FF` alone.
    fn compact(&mut self, number: u64) -> &mut Self;
    /// A record with a length, whose fields `fill` appends.
    fn record(&mut self, kind: u8, fill: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self;
}

impl AppendFields for Vec<u8> {
    #[inline]
    fn byte(&mut self, byte: u8) -> &mut Self {
        self.push(byte);
        self
    }

    #[inline]
    fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.extend_from_slice(bytes);
        self
    }

    #[inline]
    fn compact(&mut self, number: u64) -> &mut Self {
        if number == UNDEFINED {
            return self.byte(0xFF);
        }
        let count = 8 - number.leading_zeros() as usize / 8;
        self.byte(count as u8).bytes(&number.to_le_bytes()[..count])
    }

    fn record(&mut self, kind: u8, fill: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        let start = self.bytes(&[kind, 0xFF]).len();
        let length = fill(self).len() - start;
        if length < 0xFF {
            self[start - 1] = length as u8;
        } else {
            self.splice(start..start, (length as u64).to_le_bytes());
        }
        self
    }
}

/// A file of records. It is open only while it is flushed, since an archive may have thousands.
pub struct ChunkedFile {
    path: PathBuf,
    chunk_bytes: u64,
    /// The offset of the chunk being filled.
    chunk_start: u64,
    /// The offset at which `buffer` goes.
    flushed: u64,
    buffer: Vec<u8>,
    /// How many events have been added. Their writer counts them, since a definition is none.
    pub events: u64,
}

impl ChunkedFile {
    pub fn new(path: PathBuf, chunk_bytes: u64) -> Self {
        let mut file = Self { path, chunk_bytes, chunk_start: 0, flushed: 0, buffer: Vec::new(), events: 0 };
        file.start_chunk();
        file
    }

    /// The number of the last event is filled in at each flush.
    fn start_chunk(&mut self) {
        self.buffer.bytes(&CHUNK_MAGIC).bytes(&(self.events + 1).to_le_bytes()).bytes(&[0; 8]);
    }

    /// Adds records that stay in one chunk, and flushes if the buffer has reached `max_buffered`.
    #[inline]
    pub fn add(&mut self, records: &[u8], max_buffered: usize) -> io::Result<()> {
        let chunk_end = self.chunk_start + self.chunk_bytes;
        if self.flushed + (self.buffer.len() + records.len() + END_OF_FILE.len()) as u64 >= chunk_end {
            self.buffer.resize((chunk_end - self.flushed) as usize, 0);
            self.flush()?;
            self.chunk_start = chunk_end;
            self.start_chunk();
        }
        self.buffer.bytes(records);
        if self.buffer.len() >= max_buffered {
            self.flush()?;
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<File> {
        let file = File::options().write(true).create(true).truncate(false).open(&self.path)?;
        file.write_all_at(&self.buffer, self.flushed)?;
        file.write_all_at(&self.events.to_le_bytes(), self.chunk_start + LAST_EVENT_OFFSET)?;
        self.flushed += self.buffer.len() as u64;
        self.buffer.clear();
        Ok(file)
    }

    pub fn finish(mut self) -> io::Result<File> {
        self.buffer.bytes(&END_OF_FILE);
        self.flush()
    }
}

/// The contents of the anchor file.
pub fn anchor(locations: u64, definitions: u64) -> Vec<u8> {
    const ANCHOR_AND_TRACE_FORMATS: [u8; 2] = [3, 2];
    const LIBRARY_VERSION: [u8; 3] = [3, 0, 2];
    const PLAIN_FILES: u8 = 1;
    const NOT_COMPRESSED: u8 = 1;
    const NO_MACHINE_NAME: &[u8] = b"\0";
    const CREATOR: &str = concat!("rangemark ", env!("CARGO_PKG_VERSION"), "\0");
    const NO_DESCRIPTION: &[u8] = b"\0";
    const NO_PROPERTIES: [u8; 4] = [0; 4];
    const NO_SNAPSHOTS_OR_THUMBNAILS: [u8; 8] = [0; 8];
    let trace_id = fastrand::u64(..);

    let mut out = CHUNK_MAGIC.to_vec();
    out.bytes(b"OTF2\0").bytes(&ANCHOR_AND_TRACE_FORMATS).bytes(&LIBRARY_VERSION);
    out.bytes(&EVENT_CHUNK_BYTES.to_le_bytes()).bytes(&DEFINITION_CHUNK_BYTES.to_le_bytes());
    out.byte(PLAIN_FILES).byte(NOT_COMPRESSED);
    out.bytes(&locations.to_le_bytes()).bytes(&definitions.to_le_bytes());
    out.bytes(NO_MACHINE_NAME).bytes(CREATOR.as_bytes()).bytes(NO_DESCRIPTION).bytes(&NO_PROPERTIES);
    out.bytes(&trace_id.to_le_bytes()).bytes(&NO_SNAPSHOTS_OR_THUMBNAILS);
    out.bytes(&END_OF_FILE).byte(0);
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_and_lengths_take_the_bytes_that_they_need() {
        assert_eq!(Vec::new().compact(0).compact(0x1234).compact(UNDEFINED), &[0, 2, 0x34, 0x12, 0xFF]);
        assert_eq!(Vec::new().record(7, |out| out.bytes(&[9; 254]))[..3], [7, 254, 9]);
        let long_header = [7, 0xFF, 255, 0, 0, 0, 0, 0, 0, 0, 9];
        assert_eq!(Vec::new().record(7, |out| out.bytes(&[9; 255]))[..11], long_header);
    }

    #[test]
    fn a_record_that_does_not_fit_starts_the_next_chunk() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("0.evt");
        let mut file = ChunkedFile::new(path.clone(), 32);
        for record in [[7; 8], [8; 8]] {
            file.add(&record, 0).unwrap();
            file.events += 1;
        }
        file.finish().unwrap();
        let header = |event: u64| [&CHUNK_MAGIC[..], &event.to_le_bytes(), &event.to_le_bytes()].concat();
        let expected = [&header(1)[..], &[7; 8], &[0; 6], &header(2), &[8; 8], &END_OF_FILE].concat();
        assert_eq!(std::fs::read(path).unwrap(), expected);
    }
}
