//! The texts of markers that have [fields](rangemark_format::fields). Nearly each is different, so they wait on
//! disk while the rows are sorted, and only their names stay in memory.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

/// Where a text lies: its offset above its length. 0 is no text.
pub type Location = u64;
const LENGTH_BITS: u32 = 20;

pub struct Spool {
    file: BufWriter<File>,
    size: u64,
}

impl Spool {
    pub fn new(scratch: &Path) -> io::Result<Self> {
        Ok(Self { file: BufWriter::new(tempfile::tempfile_in(scratch)?), size: 0 })
    }

    /// Whether a text is short enough to be added.
    pub fn takes(text: &[u8]) -> bool {
        text.len() < 1 << LENGTH_BITS
    }

    pub fn add(&mut self, text: &[u8]) -> io::Result<Location> {
        let location = self.size << LENGTH_BITS | text.len() as u64;
        self.file.write_all(text)?;
        self.size += text.len() as u64;
        Ok(location)
    }

    pub fn finish(self) -> io::Result<Spooled> {
        Ok(Spooled(self.file.into_inner()?))
    }
}

pub struct Spooled(File);

impl Spooled {
    pub fn get(&self, location: Location) -> io::Result<Vec<u8>> {
        let mut text = vec![0; (location % (1 << LENGTH_BITS)) as usize];
        self.0.read_exact_at(&mut text, location >> LENGTH_BITS)?;
        Ok(text)
    }
}
