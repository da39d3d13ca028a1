//! Raw system calls. The C library's wrappers are cancellation points, and `std::fs` allocates.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_int, c_long};
use std::fmt;
use std::mem::{MaybeUninit, zeroed};
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::AtomicU64;

/// A call that failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Error {
    pub call: &'static str,
    pub errno: c_int,
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// Whether the same call may work once the program has closed something.
    pub fn is_passing(self) -> bool {
        matches!(self.errno, libc::EMFILE | libc::ENFILE | libc::EBADF)
    }
}

impl fmt::Display for Error {
    // `strerror` may allocate and load translations.
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let why = match self.errno {
            libc::EACCES | libc::EPERM => "permission denied",
            libc::ENOENT => "no such file or folder",
            libc::ENOTDIR => "not a folder",
            libc::EEXIST => "it exists already",
            libc::ENOSPC => "no space left on the device",
            libc::EDQUOT => "disk quota exceeded",
            libc::EFBIG => "file size limit exceeded",
            libc::EROFS => "read-only file system",
            libc::EMFILE | libc::ENFILE => "too many open files",
            libc::EBADF => "the program closed the descriptor",
            libc::ESTALE => "the file was replaced",
            libc::ENOMEM => "out of memory",
            libc::ENAMETOOLONG => "name too long",
            libc::ELOOP => "it is a symbolic link",
            libc::ENODEV => "the file system cannot map files",
            libc::EIO => "input/output error",
            other => return write!(out, "{} failed with error {other}", self.call),
        };
        write!(out, "{} failed: {why}", self.call)
    }
}

fn errno() -> *mut c_int {
    // SAFETY: no preconditions.
    unsafe { libc::__errno_location() }
}

fn checked(call: &'static str, result: c_long) -> Result<usize> {
    // SAFETY: the thread's own errno is always readable.
    usize::try_from(result).map_err(|_| Error { call, errno: unsafe { *errno() } })
}

/// Makes the system call `SYS_<name>`, giving a [`Result`]. Each argument is widened to a full register.
macro_rules! call {
    ($call:literal, $number:ident $(, $argument:expr)*) => {
        checked($call, libc::syscall(libc::$number $(, $argument as c_long)*))
    };
}

/// Puts `errno` back as it was when dropped.
pub struct KeepErrno(c_int);

impl KeepErrno {
    /// Remembers the present value.
    #[expect(clippy::new_without_default, reason = "making one reads the thread's state")]
    pub fn new() -> Self {
        // SAFETY: the thread's own errno is always readable.
        Self(unsafe { *errno() })
    }
}

impl Drop for KeepErrno {
    fn drop(&mut self) {
        // SAFETY: the thread's own errno is always writable.
        unsafe { *errno() = self.0 };
    }
}

const fn bit(signal: c_int) -> u64 {
    1 << (signal - 1)
}

/// While it lives, no handler interrupts the thread and a write raises no signal. It keeps `errno` too.
pub struct BlockedSignals {
    mask: u64,
    _errno: KeepErrno,
}

impl BlockedSignals {
    /// Blocks signals from now on.
    #[expect(clippy::new_without_default, reason = "making one changes the thread's state")]
    pub fn new() -> Self {
        // Blocking a signal that a fault or a sandbox raises would turn it into a kill.
        let faults = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP, libc::SIGSYS];
        let blocked = faults.into_iter().fold(u64::MAX, |set, signal| set & !bit(signal));
        let (errno, mut mask) = (KeepErrno::new(), 0u64);
        // SAFETY: both sets are the eight bytes that the call is told.
        let _ = unsafe {
            call!("sigprocmask", SYS_rt_sigprocmask, libc::SIG_BLOCK, &raw const blocked, &raw mut mask, 8)
        };
        Self { mask, _errno: errno }
    }
}

impl Drop for BlockedSignals {
    fn drop(&mut self) {
        // SAFETY: the set is the eight bytes that the call is told.
        let _ = unsafe {
            call!("sigprocmask", SYS_rt_sigprocmask, libc::SIG_SETMASK, &raw const self.mask, 0, 8)
        };
    }
}

/// Runs a write under a [`BlockedSignals`], and takes back the signal that its failure raised.
fn unsignalled(write: impl FnOnce() -> Result<usize>) -> Result<usize> {
    let mut pending = 0u64;
    // SAFETY: the set is the eight bytes that the call is told.
    let _ = unsafe { call!("sigpending", SYS_rt_sigpending, &raw mut pending, 8) };
    write().inspect_err(|error| {
        let raised = match error.errno {
            libc::EFBIG => bit(libc::SIGXFSZ),
            libc::EPIPE => bit(libc::SIGPIPE),
            _ => 0,
        } & !pending;
        let at_once = [0u64; 2];
        // SAFETY: the set and the time are live and of the sizes that the kernel reads.
        let _ = unsafe {
            call!("sigtimedwait", SYS_rt_sigtimedwait, &raw const raised, 0, &raw const at_once, 8)
        };
    })
}

/// The kernel's id of the calling thread.
pub fn thread_id() -> u32 {
    // SAFETY: no arguments, and it cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

pub fn process_id() -> u32 {
    std::process::id()
}

pub fn user_id() -> u32 {
    // SAFETY: no arguments, and it cannot fail.
    unsafe { libc::geteuid() }
}

pub fn auxiliary(kind: libc::c_ulong) -> usize {
    let _errno = KeepErrno::new();
    // SAFETY: any kind may be asked for.
    unsafe { libc::getauxval(kind) as usize }
}

pub fn page_size() -> usize {
    auxiliary(libc::AT_PAGESZ).max(4096)
}

pub fn is_thread_gone(pid: u32, tid: u32) -> bool {
    // SAFETY: signal 0 only asks.
    unsafe { call!("tgkill", SYS_tgkill, pid, tid, 0) }.is_err_and(|error| error.errno == libc::ESRCH)
}

/// Sleeps briefly. Yielding would starve a thread of lower real-time priority.
pub fn nap() {
    let time = [0u64, 50_000];
    // SAFETY: the time is live and has the layout of a timespec.
    let _ = unsafe { call!("nanosleep", SYS_nanosleep, &raw const time, 0) };
}

/// The kernel's name for the calling thread, padded with zeros.
pub fn thread_name() -> [u8; 16] {
    let mut name = [0; 16];
    // SAFETY: the call writes at most 16 bytes.
    let _ = unsafe { call!("prctl", SYS_prctl, libc::PR_GET_NAME, name.as_mut_ptr(), 0, 0, 0) };
    name
}

pub fn working_folder(into: &mut [u8]) -> Result<&[u8]> {
    // SAFETY: the call writes at most the length that it is told.
    let length = unsafe { call!("getcwd", SYS_getcwd, into.as_mut_ptr(), into.len()) }?;
    Ok(&into[..length.saturating_sub(1)])
}

pub fn make_folder(path: &CStr) -> Result<()> {
    // SAFETY: the path ends with a NUL.
    unsafe { call!("mkdir", SYS_mkdirat, libc::AT_FDCWD, path.as_ptr(), 0o777) }.map(drop)
}

pub fn check_writable(folder: &CStr) -> Result<()> {
    // SAFETY: the path ends with a NUL.
    unsafe { call!("access", SYS_faccessat, libc::AT_FDCWD, folder.as_ptr(), libc::W_OK | libc::X_OK) }
        .map(drop)
}

fn status_at(fd: c_int, path: &CStr, flags: c_int) -> Result<libc::stat> {
    let mut status = MaybeUninit::uninit();
    // SAFETY: the path ends with a NUL, and the call, which is no cancellation point, fills `status` on success.
    unsafe {
        checked("stat", libc::fstatat(fd, path.as_ptr(), status.as_mut_ptr(), flags).into())?;
        Ok(status.assume_init())
    }
}

pub fn status(path: &CStr, follow_link: bool) -> Result<libc::stat> {
    status_at(libc::AT_FDCWD, path, if follow_link { 0 } else { libc::AT_SYMLINK_NOFOLLOW })
}

/// What a file system has left for unprivileged users, and its size. All is 0 where it gives no figures.
#[derive(Clone, Copy, Default)]
pub struct Space {
    pub free_bytes: u64,
    pub bytes: u64,
    pub free_files: u64,
    pub files: u64,
}

impl Space {
    pub fn of_folder(path: &CStr) -> Self {
        // SAFETY: the path ends with a NUL, and the call fills no more than one statfs.
        Self::from_call(|status| unsafe { call!("statfs", SYS_statfs, path.as_ptr(), status) })
    }

    pub fn of_file(fd: Fd) -> Self {
        // SAFETY: the call fills no more than one statfs.
        Self::from_call(|status| unsafe { call!("statfs", SYS_fstatfs, fd.0, status) })
    }

    fn from_call(call: impl FnOnce(*mut libc::statfs) -> Result<usize>) -> Self {
        // SAFETY: statfs is plain numbers.
        let mut status: libc::statfs = unsafe { zeroed() };
        if call(&raw mut status).is_err() {
            return Self::default();
        }
        let bytes = |blocks: u64| blocks.saturating_mul(status.f_bsize as u64);
        Self {
            free_bytes: bytes(status.f_bavail),
            bytes: bytes(status.f_blocks),
            free_files: status.f_ffree,
            files: status.f_files,
        }
    }
}

/// The start of a small file, such as those in `/proc`.
pub fn read_small<'a>(path: &CStr, into: &'a mut [u8]) -> Result<&'a [u8]> {
    let length = Owned::open(path, libc::O_RDONLY)?.read(into)?;
    Ok(&into[..length])
}

pub fn zeros() -> &'static [u8] {
    // As large as the largest buffer, since each write may be a trip over the network. Atomics, so that this lies in
    // zeroed memory and not in the executable.
    static ZEROS: [AtomicU64; 32 << 10] = [const { AtomicU64::new(0) }; 32 << 10];
    // SAFETY: nothing ever writes to ZEROS.
    unsafe { std::slice::from_raw_parts(ZEROS.as_ptr().cast::<u8>(), size_of_val(&ZEROS)) }
}

/// Fresh zeroed memory that is never given back.
pub fn allocate(size: usize) -> Result<NonNull<u8>> {
    let memory = map(size, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE, -1, 0)?;
    advise(memory, size, libc::MADV_NOHUGEPAGE);
    Ok(memory)
}

/// The same, zeroed again in a forked child where the kernel can do that.
pub fn allocate_wiped_on_fork(size: usize) -> Result<NonNull<u8>> {
    allocate(size).inspect(|&memory| advise(memory, size, libc::MADV_WIPEONFORK))
}

/// Gives back the memory of a mapping, which then reads as zeros.
///
/// # Safety
/// `memory` must be `size` bytes from [`allocate`], whose users expect that.
pub unsafe fn discard(memory: NonNull<u8>, size: usize) {
    // SAFETY: the caller's promise.
    let _ = unsafe { call!("madvise", SYS_madvise, memory.as_ptr(), size, libc::MADV_DONTNEED) };
}

fn advise(memory: NonNull<u8>, size: usize, advice: c_int) {
    // SAFETY: only used on mappings just made, with advice that leaves their contents alone in this process.
    let _ = unsafe { call!("madvise", SYS_madvise, memory.as_ptr(), size, advice) };
}

fn map(size: usize, flags: c_int, fd: c_int, offset: u64) -> Result<NonNull<u8>> {
    let protection = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: the kernel chooses the address, so nothing is replaced.
    let address = unsafe { libc::mmap(null_mut(), size, protection, flags, fd, offset as libc::off_t) };
    checked("mmap", if address == libc::MAP_FAILED { -1 } else { 0 })?;
    NonNull::new(address.cast()).ok_or(Error { call: "mmap", errno: libc::ENOMEM })
}

/// # Safety
/// `memory` must be a mapping of `size` bytes made here, which nothing uses afterwards.
pub unsafe fn unmap(memory: NonNull<u8>, size: usize) {
    // SAFETY: the caller's promise.
    unsafe { libc::munmap(memory.as_ptr().cast(), size) };
}

/// A descriptor's number. The program may have closed it, or reused it for a file of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fd(pub c_int);

impl Fd {
    pub fn status(self) -> Result<libc::stat> {
        status_at(self.0, c"", libc::AT_EMPTY_PATH)
    }

    /// The device and inode, which tell one file from another.
    pub fn identity(self) -> Option<(u64, u64)> {
        self.identity_and_links().ok().map(|(identity, _)| identity)
    }

    /// The same with the number of its names, as far as this host knows. On a network file system, `fstat` would ask
    /// the server, and might write out and drop every mapped page of the file.
    pub fn identity_and_links(self) -> Result<((u64, u64), u64)> {
        const AT_STATX_DONT_SYNC: c_int = 0x4000;
        const STATX_NLINK_AND_INO: c_int = 0x104;
        let (mut statx, flags) = ([0_u64; 32], libc::AT_EMPTY_PATH | AT_STATX_DONT_SYNC);
        // SAFETY: the path ends with a NUL, and the call fills no more than the 256 bytes of a statx.
        match unsafe {
            call!("stat", SYS_statx, self.0, c"".as_ptr(), flags, STATX_NLINK_AND_INO, statx.as_mut_ptr())
        } {
            Ok(_) => {
                let (links, inode, device) = (statx[2] as u32, statx[4], statx[17]);
                Ok(((libc::makedev(device as u32, (device >> 32) as u32), inode), links.into()))
            }
            // Old kernels and some sandboxes lack the call.
            #[allow(clippy::useless_conversion, reason = "the width of `st_nlink` differs between CPUs")]
            Err(_) => self.status().map(|status| ((status.st_dev, status.st_ino), status.st_nlink.into())),
        }
    }

    pub fn close(self) {
        // SAFETY: no memory is involved.
        let _ = unsafe { call!("close", SYS_close, self.0) };
    }

    pub fn duplicate_from(self, least: c_int) -> Result<Self> {
        // SAFETY: no memory is involved.
        unsafe { call!("fcntl", SYS_fcntl, self.0, libc::F_DUPFD_CLOEXEC, least) }.map(|fd| Self(fd as c_int))
    }

    pub fn read(self, into: &mut [u8]) -> Result<usize> {
        // SAFETY: the call writes at most the length that it is told.
        unsafe { call!("read", SYS_read, self.0, into.as_mut_ptr(), into.len()) }
    }

    /// One write, only if it will not block.
    pub fn write_if_ready(self, bytes: &[u8], _: &BlockedSignals) {
        let (mut poll, at_once) = (libc::pollfd { fd: self.0, events: libc::POLLOUT, revents: 0 }, [0u64; 2]);
        // SAFETY: one live pollfd, and a live time that the kernel rewrites only if it is not zero.
        let _ = unsafe { call!("poll", SYS_ppoll, &raw mut poll, 1, &raw const at_once, 0, 8) };
        if poll.revents == libc::POLLOUT {
            // SAFETY: the call reads the length that it is told.
            let _ = unsignalled(|| unsafe { call!("write", SYS_write, self.0, bytes.as_ptr(), bytes.len()) });
        }
    }

    /// Writes all of both parts, one after the other.
    pub fn write_at(self, mut parts: [&[u8]; 2], mut offset: u64, _: &BlockedSignals) -> Result<()> {
        while parts.iter().any(|part| !part.is_empty()) {
            let vector = parts
                .map(|part| libc::iovec { iov_base: part.as_ptr().cast_mut().cast(), iov_len: part.len() });
            // SAFETY: each iovec describes a live slice, which the call only reads.
            let result = unsignalled(|| unsafe {
                call!("pwrite", SYS_pwritev, self.0, vector.as_ptr(), 2, offset, 0)
            });
            let written = match result {
                Ok(0) => return Err(Error { call: "pwrite", errno: libc::EIO }),
                Err(error) if error.errno == libc::EINTR => 0,
                other => other?,
            };
            offset += written as u64;
            let of_first = written.min(parts[0].len());
            parts = [&parts[0][of_first..], &parts[1][written - of_first..]];
        }
        Ok(())
    }

    /// Gives a new part of the file disk space by writing `start` and then zeros, so that a store to its mapping cannot
    /// fault. Every file system can do that, unlike `fallocate`, and it brings the pages into memory in one go.
    pub fn fill(self, start: &[u8], offset: u64, size: usize, shield: &BlockedSignals) -> Result<()> {
        let zeros = zeros();
        // FUSE cuts a write short at each page of the source that is not yet in memory.
        for page in zeros[..size.min(zeros.len())].chunks(4096) {
            // SAFETY: the reference is to a live byte.
            unsafe { std::ptr::read_volatile(&page[page.len() - 1]) };
        }
        (0..size).step_by(zeros.len()).try_for_each(|done| {
            let start = if done == 0 { start } else { &[] };
            let rest = &zeros[start.len()..zeros.len().min(size - done)];
            self.write_at([start, rest], offset + done as u64, shield)
        })
    }

    pub fn map_shared(self, offset: u64, size: usize) -> Result<NonNull<u8>> {
        map(size, libc::MAP_SHARED, self.0, offset)
    }

    /// Takes a lock that lasts exactly as long as this process: a mapping that children do not
    /// inherit holds it, so it outlives the descriptor.
    pub fn lock_for_life(self) {
        // SAFETY: no memory is involved.
        if unsafe { call!("flock", SYS_flock, self.0, libc::LOCK_EX | libc::LOCK_NB) }.is_ok() {
            let _ = self.map_shared(0, 1).inspect(|&page| advise(page, 1, libc::MADV_DONTFORK));
        }
    }

    /// Locks one byte, until this process ends or closes the file. Children do not inherit that.
    pub fn lock_byte(self, offset: u64) {
        // SAFETY: flock is plain numbers.
        let mut lock: libc::flock = unsafe { zeroed() };
        (lock.l_type, lock.l_start, lock.l_len) = (libc::F_WRLCK as _, offset as _, 1);
        // SAFETY: the call only reads the live lock.
        let _ = unsafe { call!("fcntl", SYS_fcntl, self.0, libc::F_SETLK, &raw const lock) };
    }
}

/// A descriptor just opened, closed when dropped.
pub struct Owned(Fd);

impl Owned {
    /// Never follows a link in the last part of the path, and never waits for the other end of a FIFO.
    pub fn open(path: &CStr, flags: c_int) -> Result<Self> {
        let flags = flags | libc::O_CLOEXEC | libc::O_NOFOLLOW | libc::O_NOCTTY | libc::O_NONBLOCK;
        // SAFETY: the path ends with a NUL.
        unsafe { call!("open", SYS_openat, libc::AT_FDCWD, path.as_ptr(), flags, 0o666) }
            .map(|fd| Self(Fd(fd as c_int)))
    }

    pub fn keep(self) -> Fd {
        std::mem::ManuallyDrop::new(self).0
    }
}

impl std::ops::Deref for Owned {
    type Target = Fd;

    fn deref(&self) -> &Fd {
        &self.0
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        self.0.close();
    }
}

/// 4096 bytes of a file, shared with other processes and mapped for good.
#[derive(Clone, Copy)]
pub struct Page(&'static [AtomicU64; 512]);

impl Page {
    pub fn map(fd: Fd) -> Result<Self> {
        // SAFETY: the mapping is aligned, large enough and never unmapped, and any bytes are valid atomics.
        fd.map_shared(0, 4096).map(|page| Self(unsafe { page.cast().as_ref() }))
    }

    /// The first page of a small file that any number of processes create and use. All zeros must be valid in it.
    pub fn open_shared(path: &CStr, shield: &BlockedSignals) -> Result<Self> {
        let file = Owned::open(path, libc::O_RDWR | libc::O_CREAT)?;
        let status = file.status()?;
        let is_fresh_or_ours = status.st_size == 0 || status.st_size == 4096;
        if status.st_mode & libc::S_IFMT != libc::S_IFREG || status.st_nlink != 1 || !is_fresh_or_ours {
            return Err(Error { call: "open", errno: libc::EEXIST });
        }
        // Only the unused last byte is written, since another process may be using the page already.
        file.write_at([&[0], &[]], 4095, shield)?;
        Self::map(*file)
    }

    /// # Safety
    /// 4096 bytes at `place` must be aligned for a `u64`, mapped for good, and used only through pages.
    pub unsafe fn at(place: NonNull<u8>) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { place.cast().as_ref() })
    }

    pub fn private() -> Result<Self> {
        // SAFETY: as above.
        allocate(4096).map(|page| Self(unsafe { page.cast().as_ref() }))
    }

    pub fn long(self, offset: usize) -> &'static AtomicU64 {
        &self.0[offset / 8]
    }

    /// The callers never use one offset with both widths.
    pub fn word(self, offset: usize) -> &'static std::sync::atomic::AtomicU32 {
        // SAFETY: either half of a live, aligned AtomicU64 is a valid AtomicU32.
        unsafe {
            std::sync::atomic::AtomicU32::from_ptr(
                self.long(offset).as_ptr().cast::<u32>().add(offset / 4 % 2),
            )
        }
    }
}
