//! The interface on Windows.

use std::ffi::OsStr;
use std::fs::{File, OpenOptions, Permissions};
use std::io::{self, IsTerminal};
use std::os::windows::fs::OpenOptionsExt;
use std::path::{self, Path};

use windows_sys::Win32::Storage::FileSystem::FILE_FLAG_OPEN_REPARSE_POINT;

pub const HAS_POSIX_SHELL: bool = false;

pub fn prepare_console() {
    ratatui::crossterm::ansi_support::supports_ansi();
}

pub fn has_desktop() -> bool {
    std::env::var_os("SSH_CONNECTION").is_none()
}

pub fn program_name(program: &Path) -> &OsStr {
    let is_exe = program.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("exe"));
    if is_exe { program.file_stem() } else { program.file_name() }.unwrap_or_default()
}

pub fn group_and_session() -> (i32, i32) {
    (0, 0)
}

pub fn permissions(_mode: u32) -> Option<Permissions> {
    None
}

/// Each user has a temporary folder of their own.
pub fn belongs_to_another_user(_path: &Path) -> bool {
    false
}

pub fn check_writable(folder: &Path) -> io::Result<()> {
    tempfile::tempfile_in(folder).map(drop)
}

pub fn open_plain_file(options: &mut OpenOptions, path: &Path) -> io::Result<File> {
    options.custom_flags(FILE_FLAG_OPEN_REPARSE_POINT).open(path)
}

pub fn is_terminal(path: &Path) -> bool {
    // Opening a pipe would use it up.
    let is_console = ["CON", "CONOUT$"].iter().any(|name| path.as_os_str().eq_ignore_ascii_case(name));
    is_console && File::options().read(true).write(true).open("CONOUT$").is_ok_and(|file| file.is_terminal())
}

/// Names such as `NUL` stand for paths of this form.
pub fn is_stream(path: &Path) -> bool {
    path::absolute(path).is_ok_and(|full| full.as_os_str().as_encoded_bytes().starts_with(br"\\.\"))
}

pub fn unnamed_file(_folder: &Path) -> Option<File> {
    None
}

pub fn give_name(_file: &File, _name: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
