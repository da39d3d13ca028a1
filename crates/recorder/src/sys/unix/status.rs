//! What the system says of a file, and of its file system.

use std::ffi::{CStr, c_int};
use std::mem::MaybeUninit;

use super::errno::last_error;
use crate::sys::types::{DiskSpace, FileId, FileKind, FileStatus, OsResult};

/// Follows a symbolic link.
pub(crate) fn status(path: &CStr) -> OsResult<FileStatus> {
    status_at(path, 0)
}

/// Describes a symbolic link itself, and anything else as [`status`] does.
pub(crate) fn link_status(path: &CStr) -> OsResult<FileStatus> {
    status_at(path, libc::AT_SYMLINK_NOFOLLOW)
}

fn status_at(path: &CStr, flags: c_int) -> OsResult<FileStatus> {
    // SAFETY: the path ends with a NUL, and the call fills no more than one `stat`.
    described_by(&|status| unsafe { libc::fstatat(libc::AT_FDCWD, path.as_ptr(), status, flags) })
}

pub(crate) fn descriptor_status(fd: c_int) -> OsResult<FileStatus> {
    // SAFETY: the call fills no more than one `stat`.
    described_by(&|status| unsafe { libc::fstat(fd, status) })
}

#[allow(clippy::unnecessary_cast, reason = "the widths of the fields differ between systems and CPUs")]
fn described_by(call: &dyn Fn(*mut libc::stat) -> c_int) -> OsResult<FileStatus> {
    let mut status = MaybeUninit::uninit();
    if call(status.as_mut_ptr()) < 0 {
        return Err(last_error("stat"));
    }
    // SAFETY: the call succeeded, so it filled the value.
    let status = unsafe { status.assume_init_ref() };
    let kind = match status.st_mode & libc::S_IFMT {
        libc::S_IFREG => FileKind::Regular,
        libc::S_IFDIR => FileKind::Folder,
        _ => FileKind::Other,
    };
    let links = status.st_nlink as u64;
    let id = FileId { device: status.st_dev as u64, inode: status.st_ino };
    let used_bytes = status.st_blocks as u64 * 512;
    Ok(FileStatus { id, kind, size: status.st_size as u64, used_bytes, links, owner: status.st_uid })
}

/// A call that fails leaves these as they are, which reads as a file system that gives no figures.
pub(crate) fn blank_figures() -> libc::statfs {
    // SAFETY: a `statfs` holds only numbers, so all zeros is valid.
    unsafe { std::mem::zeroed() }
}

pub(crate) fn space_of(figures: &libc::statfs) -> DiskSpace {
    let block_size = figures.f_bsize as u64;
    DiskSpace {
        bytes: figures.f_blocks.saturating_mul(block_size),
        free_bytes: figures.f_bavail.saturating_mul(block_size),
        inodes: figures.f_files,
        free_inodes: figures.f_ffree,
    }
}
