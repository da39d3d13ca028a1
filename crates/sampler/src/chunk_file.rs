//! Writing a file of samples or symbols, a chunk at a time.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use rangemark_format::samples::{self, SampleRecord};

pub struct ChunkFile {
    file: File,
    /// The records of the next chunk.
    pending: Vec<u8>,
    written: u64,
}

impl ChunkFile {
    /// The file must not exist.
    pub fn create(path: &Path) -> io::Result<Self> {
        let mut file = File::create_new(path)?;
        file.write_all(&samples::MAGIC)?;
        Ok(Self { file, pending: Vec::new(), written: 0 })
    }

    pub fn add(&mut self, record: &SampleRecord) {
        record.write(&mut self.pending);
    }

    /// Whether the chunk should be written without waiting for more.
    pub fn is_chunk_full(&self) -> bool {
        self.pending.len() >= 32 << 10
    }

    /// The bytes of its records, written or not.
    pub fn size(&self) -> u64 {
        self.written + self.pending.len() as u64
    }

    pub fn flush(&mut self) -> io::Result<()> {
        if self.pending.is_empty() {
            return Ok(());
        }
        let chunk = samples::chunk(&self.pending);
        self.pending.clear();
        self.written += chunk.len() as u64;
        self.file.write_all(&chunk)
    }
}
