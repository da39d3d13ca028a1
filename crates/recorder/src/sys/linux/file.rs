//! Open files.

use std::ffi::{CStr, c_int};
use std::ptr::NonNull;

use super::signals::{BlockedSignals, PendingSignals};
use super::syscall::syscall;
use crate::sys::types::{DiskSpace, FileId, OpenMode, OsError, OsErrorKind, OsResult, zeros};
use crate::sys::unix::errno::{check, errno, last_error};
pub(crate) use crate::sys::unix::file::Fd;
use crate::sys::unix::file::{byte_lock, open_flags};
use crate::sys::unix::memory::Mapping;
use crate::sys::unix::status::{blank_figures, space_of};

/// The fields of `struct statx` that are used here. The `libc` crate lacks it for some C libraries.
#[derive(Default)]
#[repr(C)]
struct Statx {
    _before_links: [u32; 4],
    links: u32,
    _before_inode: [u32; 3],
    inode: u64,
    _before_device: [u64; 12],
    device_major: u32,
    device_minor: u32,
    _rest: [u64; 14],
}

const _: () = assert!(size_of::<Statx>() == 256);

impl Fd {
    /// Which file it is and how many names it has, as far as this host knows. On a network file system
    /// [`status`](Self::status) would ask the server, and might write out and drop every mapped page of the file.
    pub fn id_and_links(self) -> OsResult<(FileId, u64)> {
        const AT_STATX_DONT_SYNC: c_int = 0x4000;
        const STATX_NLINK_AND_INO: c_int = 0x104;
        let flags = libc::AT_EMPTY_PATH | AT_STATX_DONT_SYNC;
        let mut found = Statx::default();
        // SAFETY: the path ends with a NUL, and `found` has all 256 bytes that the call fills.
        if unsafe { syscall!(SYS_statx, self.0, c"".as_ptr(), flags, STATX_NLINK_AND_INO, &raw mut found) }
            < 0
        {
            // Old kernels and some sandboxes lack the call.
            let status = self.status()?;
            return Ok((status.id, status.links));
        }
        let device = libc::makedev(found.device_major, found.device_minor);
        Ok((FileId { device, inode: found.inode }, found.links.into()))
    }

    /// The space of the file system that holds the file.
    pub fn disk_space(self) -> DiskSpace {
        let mut figures = blank_figures();
        // SAFETY: the call fills no more than one `statfs`.
        unsafe { syscall!(SYS_fstatfs, self.0, &raw mut figures) };
        space_of(&figures)
    }

    pub fn close(self) {
        // SAFETY: the call touches no memory.
        unsafe { syscall!(SYS_close, self.0) };
    }

    /// Another descriptor for the file, with the lowest free number from `least` on. It is closed at `exec`.
    pub fn duplicate_from(self, least: i32) -> OsResult<Self> {
        // SAFETY: the call touches no memory.
        let copy = check("fcntl", unsafe { syscall!(SYS_fcntl, self.0, libc::F_DUPFD_CLOEXEC, least) })?;
        Ok(Self(copy as i32))
    }

    /// One read. It gives the part of `into` that was filled.
    pub(super) fn read(self, into: &mut [u8]) -> OsResult<&[u8]> {
        // SAFETY: the call writes at most the slice's length.
        let length = check("read", unsafe { syscall!(SYS_read, self.0, into.as_mut_ptr(), into.len()) })?;
        Ok(&into[..length])
    }

    /// Fills `into` from `offset` on, and gives the part that was filled. That is less only at the end of the file.
    pub fn read_at(self, into: &mut [u8], offset: u64) -> OsResult<&mut [u8]> {
        let mut done = 0;
        while done < into.len() {
            let rest = &mut into[done..];
            // SAFETY: the call writes at most the slice's length.
            let read =
                unsafe { syscall!(SYS_pread64, self.0, rest.as_mut_ptr(), rest.len(), offset + done as u64) };
            match check("pread", read)? {
                0 => break,
                more => done += more,
            }
        }
        Ok(&mut into[..done])
    }

    /// One write, which is left out if it would block.
    pub fn write_if_ready(self, bytes: &[u8], signals: &BlockedSignals) {
        let mut poll = libc::pollfd { fd: self.0, events: libc::POLLOUT, revents: 0 };
        let no_wait = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: there is one live `pollfd`, and the kernel rewrites the time only if it is not zero.
        unsafe { syscall!(SYS_ppoll, &raw mut poll, 1, &raw const no_wait, 0, 8) };
        if poll.revents != libc::POLLOUT {
            return;
        }
        let pending = PendingSignals::before_write(signals);
        // SAFETY: the call reads at most the slice's length.
        if unsafe { syscall!(SYS_write, self.0, bytes.as_ptr(), bytes.len()) } < 0 {
            pending.discard_raised();
        }
    }

    /// Writes all of `head` at `offset`, and all of `body` after it.
    pub fn write_at(
        self,
        mut head: &[u8],
        mut body: &[u8],
        mut offset: u64,
        signals: &BlockedSignals,
    ) -> OsResult<()> {
        while !head.is_empty() || !body.is_empty() {
            let parts = [iovec(head), iovec(body)];
            let pending = PendingSignals::before_write(signals);
            // SAFETY: each of the two entries describes a live slice, which the call only reads.
            let written = unsafe { syscall!(SYS_pwritev, self.0, parts.as_ptr(), 2, offset, 0) };
            if written < 0 {
                if errno() == libc::EINTR {
                    continue;
                }
                let error = last_error("pwrite");
                pending.discard_raised();
                return Err(error);
            }
            if written == 0 {
                return Err(OsError::new("pwrite", OsErrorKind::InputOutput));
            }
            let of_head = head.len().min(written as usize);
            head = &head[of_head..];
            body = &body[written as usize - of_head..];
            offset += written as u64;
        }
        Ok(())
    }

    /// Readies `size` bytes of what [`map_new`](Self::map_new) gave, so that they hold `head` and then zeros, and a store
    /// to them cannot fault. Here that is a write: every file system can do that, unlike `fallocate`, and it brings the
    /// pages into memory in one go.
    ///
    /// # Safety
    /// `_mapped` must be where those bytes are mapped, and nothing else may use them yet.
    pub unsafe fn start_block(
        self,
        _mapped: NonNull<u8>,
        mut head: &[u8],
        offset: u64,
        size: usize,
        signals: &BlockedSignals,
    ) -> OsResult<()> {
        let zeros = &zeros()[..size.min(zeros().len())];
        // FUSE cuts a write short at each page of the source that is not yet in memory.
        let mut touched = 0;
        while touched < zeros.len() {
            touched = zeros.len().min(touched + 4096);
            // SAFETY: the pointer comes from a reference to a live byte.
            unsafe { std::ptr::read_volatile(&zeros[touched - 1]) };
        }
        let mut done = 0;
        while done < size {
            let length = zeros.len().min(size - done);
            self.write_at(head, &zeros[head.len()..length], offset + done as u64, signals)?;
            head = &[];
            done += length;
        }
        Ok(())
    }

    /// Maps a part of the file, so that stores reach it even if the process is killed. `offset` is that of a page.
    pub fn map(self, offset: u64, size: usize) -> OsResult<Mapping> {
        Mapping::new(size, libc::MAP_SHARED, self.0, offset)
    }

    /// The same for a part that nothing has written to, and that may lie past the end of the file.
    pub fn map_new(self, offset: u64, size: usize) -> OsResult<Mapping> {
        self.map(offset, size)
    }

    /// Locks the file for exactly as long as this process lives. A mapping that children do not inherit holds the
    /// lock, so it outlives the descriptor.
    pub fn lock_for_life(self) {
        // SAFETY: the call touches no memory.
        if unsafe { syscall!(SYS_flock, self.0, libc::LOCK_EX | libc::LOCK_NB) } < 0 {
            return;
        }
        if let Ok(mapping) = self.map(0, 1) {
            mapping.advise(libc::MADV_DONTFORK);
            mapping.leak();
        }
    }

    /// Locks one byte, until this process ends or closes the file. Children do not inherit the lock.
    pub fn lock_byte(self, offset: u64) {
        let lock = byte_lock(offset);
        // SAFETY: the lock is live, and the call only reads it.
        unsafe { syscall!(SYS_fcntl, self.0, libc::F_SETLK, &raw const lock) };
    }
}

/// For a forked child. The lock of [`Fd::lock_for_life`] is never inherited here.
pub(crate) fn drop_inherited_lock() {}

/// A file that was just opened, and is closed when this is dropped.
pub(crate) struct OpenFile {
    pub fd: Fd,
}

impl OpenFile {
    pub fn open(path: &CStr, mode: OpenMode) -> OsResult<Self> {
        let flags = open_flags(mode);
        // SAFETY: the path ends with a NUL.
        let fd = check("open", unsafe { syscall!(SYS_openat, libc::AT_FDCWD, path.as_ptr(), flags, 0o666) })?;
        Ok(Self { fd: Fd(fd as i32) })
    }

    /// Leaves the file open.
    pub fn leak(self) -> Fd {
        let fd = self.fd;
        std::mem::forget(self);
        fd
    }
}

impl Drop for OpenFile {
    fn drop(&mut self) {
        self.fd.close();
    }
}

/// The start of a small file, such as one in `/proc`.
pub(super) fn read_small<'a>(path: &CStr, into: &'a mut [u8]) -> OsResult<&'a [u8]> {
    OpenFile::open(path, OpenMode::Read)?.fd.read(into)
}

fn iovec(bytes: &[u8]) -> libc::iovec {
    libc::iovec { iov_base: bytes.as_ptr().cast_mut().cast(), iov_len: bytes.len() }
}
