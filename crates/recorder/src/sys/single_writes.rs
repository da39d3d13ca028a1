//! Fills a file on the systems whose write takes only one run of bytes, and whose mappings need not show a later write.

use std::ptr::NonNull;

use super::system::{BlockedSignals, Fd, Mapping};
use super::types::{OsResult, zeros};

impl Fd {
    /// Writes `head` at `offset`, and `body` after it.
    ///
    /// A small block goes in one write. Otherwise an exit, which kills the other threads, could leave half of a name in a
    /// file that is whole, and a reader would call it damaged. Of a large one the head goes first: a reader expects a body
    /// that was cut short, but not one alone.
    pub fn write_at(self, head: &[u8], body: &[u8], offset: u64, _: &BlockedSignals) -> OsResult<()> {
        let mut room = [0; 1088];
        let Some(joined) = room.get_mut(..head.len() + body.len()) else {
            self.write_all(head, offset)?;
            return self.write_all(body, offset + head.len() as u64);
        };
        joined[..head.len()].copy_from_slice(head);
        joined[head.len()..].copy_from_slice(body);
        self.write_all(joined, offset)
    }

    /// The bytes are written before they are mapped, which also gives them their disk space.
    pub fn map_new(self, offset: u64, size: usize) -> OsResult<Mapping> {
        for done in (0..size).step_by(zeros().len()) {
            self.write_all(&zeros()[..zeros().len().min(size - done)], offset + done as u64)?;
        }
        self.map(offset, size)
    }

    /// # Safety
    /// `mapped` must be where `size` bytes of a [`map_new`](Self::map_new) are mapped, which nothing else uses yet.
    pub unsafe fn start_block(
        self,
        mapped: NonNull<u8>,
        head: &[u8],
        _offset: u64,
        size: usize,
        _: &BlockedSignals,
    ) -> OsResult<()> {
        // SAFETY: no more than those bytes are written, and they are the caller's alone.
        unsafe { mapped.as_ptr().copy_from_nonoverlapping(head.as_ptr(), head.len().min(size)) };
        Ok(())
    }
}
