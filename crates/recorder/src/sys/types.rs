//! The types of the interface that are the same on every system.

use std::fmt;
use std::sync::atomic::AtomicU64;

use rangemark_format::limits::THREAD_NAME_BYTES;

pub(crate) type OsResult<T> = Result<T, OsError>;

/// The system's name for a thread, with at least one zero after it.
pub(crate) type ThreadName = [u8; THREAD_NAME_BYTES];

/// A system call that failed.
#[derive(Clone, Copy)]
pub(crate) struct OsError {
    /// What the call is named in messages.
    pub call: &'static str,
    pub kind: OsErrorKind,
}

/// The causes that the recorder acts on or puts into words.
#[derive(Clone, Copy)]
#[allow(dead_code, reason = "no system has all of them")]
pub(crate) enum OsErrorKind {
    PermissionDenied,
    NotFound,
    NotAFolder,
    AlreadyExists,
    NoSpace,
    QuotaExceeded,
    FileTooLarge,
    ReadOnly,
    TooManyOpenFiles,
    BadDescriptor,
    Replaced,
    OutOfMemory,
    NameTooLong,
    InvalidName,
    SymbolicLink,
    CannotMap,
    InputOutput,
    /// The handler of a fault came back into the very call that it interrupted.
    Reentered,
    /// The system's own number for anything else.
    Other(i32),
}

impl OsError {
    pub const fn new(call: &'static str, kind: OsErrorKind) -> Self {
        Self { call, kind }
    }

    /// Whether the same call may work once the program has closed a descriptor, or has stopped closing ours.
    pub fn is_transient(self) -> bool {
        matches!(self.kind, OsErrorKind::TooManyOpenFiles | OsErrorKind::BadDescriptor)
    }
}

impl fmt::Display for OsError {
    // The words are our own, because `strerror` may allocate and load translations.
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cause = match self.kind {
            OsErrorKind::PermissionDenied => "permission denied",
            OsErrorKind::NotFound => "no such file or folder",
            OsErrorKind::NotAFolder => "not a folder",
            OsErrorKind::AlreadyExists => "it exists already",
            OsErrorKind::NoSpace => "no space left on the device",
            OsErrorKind::QuotaExceeded => "disk quota exceeded",
            OsErrorKind::FileTooLarge => "file size limit exceeded",
            OsErrorKind::ReadOnly => "read-only file system",
            OsErrorKind::TooManyOpenFiles => "too many open files",
            OsErrorKind::BadDescriptor => "the program closed the descriptor",
            OsErrorKind::Replaced => "the file was replaced",
            OsErrorKind::OutOfMemory => "out of memory",
            OsErrorKind::NameTooLong => "name too long",
            OsErrorKind::InvalidName => "the name has a character that the system forbids",
            OsErrorKind::SymbolicLink => "it is a symbolic link",
            OsErrorKind::CannotMap => "the file system cannot map files",
            OsErrorKind::InputOutput => "input/output error",
            OsErrorKind::Reentered => "a signal handler interrupted it and annotated",
            OsErrorKind::Other(number) => return write!(out, "{} failed with error {number}", self.call),
        };
        write!(out, "{} failed: {cause}", self.call)
    }
}

/// What tells one file from all others on the host, whatever it is named.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct FileId {
    pub device: u64,
    pub inode: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FileKind {
    Regular,
    Folder,
    Other,
}

#[derive(Clone, Copy)]
pub(crate) struct FileStatus {
    pub id: FileId,
    pub kind: FileKind,
    pub size: u64,
    /// What it takes of the disk, which is less if it has holes.
    pub used_bytes: u64,
    /// How many names the file has. It is 0 once the file has been deleted.
    pub links: u64,
    /// The user id of its owner.
    pub owner: u32,
}

#[derive(Clone, Copy)]
pub(crate) enum OpenMode {
    Read,
    ReadWrite,
    /// For reading and writing, and created if it is missing.
    Create,
    /// For reading and writing, and an error if it exists.
    CreateNew,
}

/// The size of a file system, and what it has left for unprivileged users. All is 0 where it gives no figures.
#[derive(Clone, Copy, Default)]
pub(crate) struct DiskSpace {
    pub bytes: u64,
    pub free_bytes: u64,
    pub inodes: u64,
    pub free_inodes: u64,
}

/// Zeros to write to files. They are as many as the largest buffer has, since each write may be a trip over the
/// network.
pub(crate) fn zeros() -> &'static [u8] {
    // Atomics, so that this lies in zeroed memory and not in the executable.
    static ZEROS: [AtomicU64; 32 << 10] = [const { AtomicU64::new(0) }; 32 << 10];
    // SAFETY: the slice covers exactly the static, which nothing ever writes to.
    unsafe { std::slice::from_raw_parts(ZEROS.as_ptr().cast::<u8>(), size_of_val(&ZEROS)) }
}
