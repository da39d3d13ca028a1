//! The texts of markers that have [fields](rangemark_format::fields). Nearly each is different, so they wait on
//! disk while the rows are sorted, and only their names stay in memory.

use std::fs::File;
use std::io;
use std::path::Path;

use rangemark_trace::sys::FileAt;
use zerocopy::{FromBytes, Immutable, IntoBytes};

const LENGTH_BITS: u32 = 20;
pub const MAX_TEXT_BYTES: usize = (1 << LENGTH_BITS) - 1;

/// Where a text lies in the file: its offset, above [`LENGTH_BITS`] bits of length.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, FromBytes, IntoBytes, Immutable)]
#[repr(transparent)]
pub struct SpooledText(u64);

impl SpooledText {
    pub const EMPTY: Self = Self(0);
}

pub struct TextSpool {
    file: File,
    /// The end of the texts, which is not in the file yet.
    unwritten: Vec<u8>,
    length: u64,
}

impl TextSpool {
    pub fn new(scratch: &Path) -> io::Result<Self> {
        Ok(Self { file: tempfile::tempfile_in(scratch)?, unwritten: Vec::new(), length: 0 })
    }

    /// The text must not be longer than [`MAX_TEXT_BYTES`].
    pub fn add(&mut self, text: &[u8]) -> io::Result<SpooledText> {
        let spooled = SpooledText(self.length << LENGTH_BITS | text.len() as u64);
        self.unwritten.extend_from_slice(text);
        self.length += text.len() as u64;
        if self.unwritten.len() >= 64 << 10 {
            self.flush()?;
        }
        Ok(spooled)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.write_all_at(&self.unwritten, self.length - self.unwritten.len() as u64)?;
        self.unwritten.clear();
        Ok(())
    }

    pub fn get(&mut self, SpooledText(bits): SpooledText) -> io::Result<Vec<u8>> {
        self.flush()?;
        let mut text = vec![0; bits as usize & MAX_TEXT_BYTES];
        self.file.read_exact_at(&mut text, bits >> LENGTH_BITS)?;
        Ok(text)
    }
}
