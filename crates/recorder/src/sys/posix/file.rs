//! Open files.

use std::ffi::{CStr, c_long, c_uint};

use super::thread::{BlockedSignals, uncancelled};
use crate::sys::types::{DiskSpace, FileId, FileKind, OpenMode, OsError, OsErrorKind, OsResult};
use crate::sys::unix::errno::{check, errno};
pub(crate) use crate::sys::unix::file::Fd;
use crate::sys::unix::file::{byte_lock, open_flags};
use crate::sys::unix::memory::Mapping;
use crate::sys::unix::status::{blank_figures, space_of};

impl Fd {
    pub fn id_and_links(self) -> OsResult<(FileId, u64)> {
        let status = self.status()?;
        Ok((status.id, status.links))
    }

    /// POSIX's `fstatvfs` has only 32 bits for the counts on macOS.
    pub fn disk_space(self) -> DiskSpace {
        let mut figures = blank_figures();
        // SAFETY: the call fills no more than one `statfs`.
        unsafe { libc::fstatfs(self.0, &mut figures) };
        space_of(&figures)
    }

    pub fn close(self) {
        // SAFETY: the call touches no memory.
        uncancelled(|| unsafe { libc::close(self.0) });
    }

    pub fn duplicate_from(self, least: i32) -> OsResult<Self> {
        // SAFETY: the call touches no memory.
        let copy = uncancelled(|| unsafe { libc::fcntl(self.0, libc::F_DUPFD_CLOEXEC, least) });
        check("fcntl", copy.into())?;
        Ok(Self(copy))
    }

    pub fn read_at(self, into: &mut [u8], offset: u64) -> OsResult<&mut [u8]> {
        let mut done = 0;
        while done < into.len() {
            let rest = &mut into[done..];
            let at = (offset + done as u64) as libc::off_t;
            // SAFETY: the call writes at most the slice's length.
            let read =
                uncancelled(|| unsafe { libc::pread(self.0, rest.as_mut_ptr().cast(), rest.len(), at) });
            match check("pread", read as c_long)? {
                0 => break,
                more => done += more,
            }
        }
        Ok(&mut into[..done])
    }

    pub fn write_if_ready(self, bytes: &[u8], _: &BlockedSignals) {
        let mut poll = libc::pollfd { fd: self.0, events: libc::POLLOUT, revents: 0 };
        // SAFETY: there is one live `pollfd`.
        uncancelled(|| unsafe { libc::poll(&mut poll, 1, 0) });
        // The second is what macOS says of a terminal or another device. A pipe with no reader has other bits too.
        if poll.revents != libc::POLLOUT && poll.revents != libc::POLLNVAL {
            return;
        }
        let Ok(status) = self.status() else { return };
        if status.kind != FileKind::Regular || fits_size_limit(status.size + bytes.len() as u64) {
            // SAFETY: the call reads at most the slice's length.
            uncancelled(|| unsafe { libc::write(self.0, bytes.as_ptr().cast(), bytes.len()) });
        }
    }

    pub fn write_all(self, mut bytes: &[u8], mut offset: u64) -> OsResult<()> {
        if !fits_size_limit(offset + bytes.len() as u64) {
            return Err(OsError::new("pwrite", OsErrorKind::FileTooLarge));
        }
        while !bytes.is_empty() {
            // SAFETY: the call reads at most the slice's length.
            let written = uncancelled(|| unsafe {
                libc::pwrite(self.0, bytes.as_ptr().cast(), bytes.len(), offset as libc::off_t)
            });
            if written < 0 && errno() == libc::EINTR {
                continue;
            }
            if check("pwrite", written as c_long)? == 0 {
                return Err(OsError::new("pwrite", OsErrorKind::InputOutput));
            }
            bytes = &bytes[written as usize..];
            offset += written as u64;
        }
        Ok(())
    }

    pub fn map(self, offset: u64, size: usize) -> OsResult<Mapping> {
        Mapping::new(size, libc::MAP_SHARED, self.0, offset)
    }

    pub fn lock_byte(self, offset: u64) {
        let lock = byte_lock(offset);
        // SAFETY: the lock is live, and the call only reads it.
        uncancelled(|| unsafe { libc::fcntl(self.0, libc::F_SETLK, &raw const lock) });
    }
}

/// Whether a file may be this long. A write past the limit would raise `SIGXFSZ`.
fn fits_size_limit(size: u64) -> bool {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: the pointer is to a live value.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    size <= limit.rlim_cur
}

/// A file that was just opened, and is closed when this is dropped.
pub(crate) struct OpenFile {
    pub fd: Fd,
}

impl OpenFile {
    pub fn open(path: &CStr, mode: OpenMode) -> OsResult<Self> {
        // SAFETY: the path ends with a NUL.
        let fd = uncancelled(|| unsafe { libc::open(path.as_ptr(), open_flags(mode), 0o666 as c_uint) });
        check("open", fd.into())?;
        Ok(Self { fd: Fd(fd) })
    }

    pub fn leak(self) -> Fd {
        std::mem::ManuallyDrop::new(self).fd
    }
}

impl Drop for OpenFile {
    fn drop(&mut self) {
        self.fd.close();
    }
}
