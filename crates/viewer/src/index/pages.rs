//! Where one core keeps its part of the index: in memory while that is small, and then in a file that has no name.

use std::fs::File;
use std::io;

use rangemark_trace::sys::FileAt;

const BUFFER_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct PageFile {
    file: Option<File>,
    written: u64,
    /// The pages after those in the file.
    buffer: Vec<u8>,
    /// The first, since a sink cannot return one.
    pub error: Option<io::Error>,
}

impl PageFile {
    /// Gives the page's offset.
    pub fn append(&mut self, page: &[u8]) -> u64 {
        let offset = self.written + self.buffer.len() as u64;
        self.buffer.extend_from_slice(page);
        if self.buffer.len() >= BUFFER_BYTES && self.error.is_none() {
            self.error = self.write_out().err();
        }
        offset
    }

    fn write_out(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(tempfile::tempfile()?),
        };
        file.write_all_at(&self.buffer, self.written)?;
        self.written += self.buffer.len() as u64;
        self.buffer.clear();
        Ok(())
    }

    pub fn read(&self, offset: u64, page: &mut [u8]) -> io::Result<()> {
        match &self.file {
            Some(file) if offset < self.written => file.read_exact_at(page, offset),
            _ => {
                page.copy_from_slice(&self.buffer[(offset - self.written) as usize..][..page.len()]);
                Ok(())
            }
        }
    }
}
