//! The trace file's descriptor, in a program that may close it or reuse its number.
//!
//! Daemons close every descriptor that they did not open, and the next file that they open may get our number. So
//! the number is checked against the file's id before each use, and is closed only while it is still that file's.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use crate::folder::PathText;
use crate::sys::{self, Fd, FileId, OpenFile, OpenMode, OsError, OsErrorKind, OsResult};

/// Far above the numbers that a program gets after closing everything, yet inside the kernel's first
/// table of descriptors: growing that stalls a threaded process for milliseconds.
const HIGH_NUMBER: i32 = 63;
/// The first number after those of the standard streams.
const MIN_NUMBER: i32 = 3;

pub(crate) struct Descriptor {
    /// Where the file is to be found again.
    pub path: &'static PathText,
    id: FileId,
    number: AtomicU32,
}

impl Descriptor {
    pub fn new(fd: Fd, path: &'static PathText, id: FileId) -> Self {
        Self { path, id, number: AtomicU32::new(fd.0 as u32) }
    }

    /// Opens the file at `path`, which must be the one with this id.
    pub(super) fn open(path: &'static PathText, id: FileId) -> OsResult<Self> {
        Ok(Self::new(open_out_of_the_way(path, id)?, path, id))
    }

    fn unchecked(&self) -> Fd {
        Fd(self.number.load(Relaxed) as i32)
    }

    /// The same descriptor, for a forked child.
    pub fn for_child(&self) -> Self {
        Self::new(self.unchecked(), self.path, self.id)
    }

    /// A number that is the file's, opened anew if the program has closed it. It fails with
    /// [`NotFound`](OsErrorKind::NotFound) if the file was deleted.
    pub(super) fn get(&self) -> OsResult<Fd> {
        loop {
            let old = self.unchecked();
            match old.id_and_links() {
                Ok((id, 0)) if id == self.id => return Err(OsError::new("stat", OsErrorKind::NotFound)),
                Ok((id, _)) if id == self.id => return Ok(old),
                // The number may be the program's now, so it is forgotten and not closed.
                _ => {}
            }
            let new = open_out_of_the_way(self.path, self.id)?;
            if self.number.compare_exchange(old.0 as u32, new.0 as u32, Relaxed, Relaxed).is_ok() {
                return Ok(new);
            }
            // Another thread has opened it too, and came first.
            close_if_still(new, self.id);
        }
    }

    /// Whether `fd` is still the file's.
    pub(super) fn is(&self, fd: Fd) -> bool {
        refers_to(fd, self.id)
    }

    /// In a forked child, closes the parent's descriptor.
    pub fn close(&self) {
        close_if_still(Fd(self.number.swap(Fd::NONE.0 as u32, Relaxed) as i32), self.id);
    }
}

/// Opens the file on a number that is not a standard stream's and that the program is unlikely to get.
fn open_out_of_the_way(path: &PathText, id: FileId) -> OsResult<Fd> {
    let path = path.as_c_str();
    if sys::link_status(path)?.id != id {
        return Err(OsError::new("open", OsErrorKind::Replaced));
    }
    let opened = OpenFile::open(path, OpenMode::ReadWrite)?.leak();
    let moved = match opened.duplicate_from(HIGH_NUMBER) {
        Ok(high) => Ok(high),
        Err(_) if opened.0 >= MIN_NUMBER => Ok(opened),
        Err(_) => opened.duplicate_from(MIN_NUMBER),
    };
    let is_copy = !matches!(moved, Ok(fd) if fd == opened);
    if is_copy {
        close_if_still(opened, id);
    }
    let fd = moved?;
    if refers_to(fd, id) {
        return Ok(fd);
    }
    // The program closed `opened` and reused its number in the meantime. Only a copy is ours to close.
    if is_copy {
        fd.close();
    }
    Err(OsError::new("open", OsErrorKind::BadDescriptor))
}

fn refers_to(fd: Fd, id: FileId) -> bool {
    matches!(fd.id(), Some(found) if found == id)
}

fn close_if_still(fd: Fd, id: FileId) {
    if refers_to(fd, id) {
        fd.close();
    }
}
