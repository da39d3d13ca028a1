//! The interface on Linux and macOS.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, IsTerminal};
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

use rustix::fs::Access;

/// Whether the user's shell reads POSIX's quotes and `export`.
pub const HAS_POSIX_SHELL: bool = true;

/// Makes the terminal obey escape sequences.
pub fn prepare_console() {}

/// Whether a browser that is started here appears in front of the user.
pub fn has_desktop() -> bool {
    let is_set = |name| !std::env::var_os(name).unwrap_or_default().is_empty();
    (cfg!(target_os = "macos") || is_set("DISPLAY") || is_set("WAYLAND_DISPLAY")) && !is_set("SSH_CONNECTION")
}

/// A program's name, as its recorder has it.
pub fn program_name(program: &Path) -> &std::ffi::OsStr {
    program.file_name().unwrap_or_default()
}

/// The ids of this process's group and session.
pub fn group_and_session() -> (i32, i32) {
    use rustix::process::{getpgrp, getsid};
    (getpgrp().as_raw_nonzero().get(), getsid(None).map_or(0, |id| id.as_raw_nonzero().get()))
}

/// These bits, where files have such.
pub fn permissions(mode: u32) -> Option<Permissions> {
    Some(Permissions::from_mode(mode))
}

pub fn belongs_to_another_user(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|found| found.uid() != rustix::process::geteuid().as_raw())
}

/// Fails unless files may be created in the folder.
pub fn check_writable(folder: &Path) -> io::Result<()> {
    Ok(rustix::fs::access(folder, Access::WRITE_OK | Access::EXEC_OK)?)
}

/// Follows no link in the last part of the path, and waits for no FIFO.
pub fn open_plain_file(options: &mut OpenOptions, path: &Path) -> io::Result<File> {
    options.custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path)
}

pub fn is_terminal(path: &Path) -> bool {
    // Only a device is opened: the reader of a named pipe would take the close for the end of its input.
    if !fs::metadata(path).is_ok_and(|found| found.file_type().is_char_device()) {
        return false;
    }
    let device = File::options().append(true).custom_flags(libc::O_NOCTTY).open(path);
    device.is_ok_and(|device| device.is_terminal())
}

/// Whether the path is a pipe, a device or the like.
pub fn is_stream(path: &Path) -> bool {
    ["/dev/fd", "/dev/stdout", "/dev/stderr"].iter().any(|start| path.starts_with(start))
        || fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir())
}

/// A file in the folder that has no name until it is [given](give_name) one, if the file system has such.
#[cfg(target_os = "linux")]
pub fn unnamed_file(folder: &Path) -> Option<File> {
    use rustix::fs::OFlags;
    let file =
        rustix::fs::open(folder, OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC, 0o666.into()).ok()?;
    if Path::new("/proc/self/fd").exists() { Some(file.into()) } else { None }
}

#[cfg(not(target_os = "linux"))]
pub fn unnamed_file(_folder: &Path) -> Option<File> {
    None
}

pub fn give_name(file: &File, name: &Path) -> io::Result<()> {
    use rustix::fs::{AtFlags, CWD};
    let link = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(file));
    Ok(rustix::fs::linkat(CWD, link, CWD, name, AtFlags::SYMLINK_FOLLOW)?)
}
