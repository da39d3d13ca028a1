//! The interface on Windows.

use std::ffi::OsStr;
use std::os::windows::fs::FileExt;
use std::os::windows::io::AsRawHandle;
use std::{fs, io};

use rangemark_format::WINDOWS_LOCK_OFFSET;
use windows_sys::Win32::Foundation::{ERROR_LOCK_VIOLATION, HANDLE};
use windows_sys::Win32::Storage::FileSystem::{LOCKFILE_FAIL_IMMEDIATELY, LockFileEx, UnlockFile};
use windows_sys::Win32::System::Console::{self as console, CONSOLE_SCREEN_BUFFER_INFO};
use windows_sys::Win32::System::IO::{OVERLAPPED, OVERLAPPED_0, OVERLAPPED_0_0};
use windows_sys::Win32::System::SystemInformation::{ComputerNameDnsHostname, GetComputerNameExW};

/// The methods of Unix's `FileExt`.
pub trait FileAt: FileExt {
    fn read_at(&self, into: &mut [u8], offset: u64) -> io::Result<usize> {
        self.seek_read(into, offset)
    }

    fn read_exact_at(&self, into: &mut [u8], offset: u64) -> io::Result<()> {
        // A read of a file is short only at its end.
        if self.seek_read(into, offset)? == into.len() {
            Ok(())
        } else {
            Err(io::ErrorKind::UnexpectedEof.into())
        }
    }

    fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        if self.seek_write(bytes, offset)? == bytes.len() {
            Ok(())
        } else {
            Err(io::ErrorKind::WriteZero.into())
        }
    }
}

impl FileAt for fs::File {}

/// The recorder gives only UTF-8 here.
pub fn os_str(bytes: &[u8]) -> &OsStr {
    std::str::from_utf8(bytes).unwrap_or_default().as_ref()
}

pub fn host_name() -> Vec<u8> {
    let mut wide = [0; 256];
    let mut length = wide.len() as u32;
    // SAFETY: the call writes at most `length` units.
    if unsafe { GetComputerNameExW(ComputerNameDnsHostname, wide.as_mut_ptr(), &mut length) } == 0 {
        return Vec::new();
    }
    String::from_utf16_lossy(&wide[..length as usize]).into()
}

pub(crate) fn is_locked(file: &fs::File) -> Option<bool> {
    let (low, high) = (WINDOWS_LOCK_OFFSET as u32, (WINDOWS_LOCK_OFFSET >> 32) as u32);
    let offset = OVERLAPPED_0 { Anonymous: OVERLAPPED_0_0 { Offset: low, OffsetHigh: high } };
    let mut place = OVERLAPPED { Anonymous: offset, ..OVERLAPPED::default() };
    // SAFETY: the handle is open and synchronous, so the call is done with the place when it returns.
    if unsafe { LockFileEx(file.as_raw_handle(), LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0, &mut place) } != 0 {
        // SAFETY: the handle is open, and no memory is involved.
        unsafe { UnlockFile(file.as_raw_handle(), low, high, 1, 0) };
        return Some(false);
    }
    if io::Error::last_os_error().raw_os_error() == Some(ERROR_LOCK_VIOLATION as i32) {
        Some(true)
    } else {
        None
    }
}

/// Guests are of other systems, whose locks cannot be seen from here.
pub(crate) fn is_locked_by_guest(_file: &fs::File, _first: u32, _count: u32) -> Option<bool> {
    None
}

#[cfg(feature = "follow")]
pub(crate) fn next_data(_file: &fs::File, offset: u64) -> u64 {
    offset
}

fn handle(stream: i32) -> HANDLE {
    if stream == 1 { io::stdout().as_raw_handle() } else { io::stderr().as_raw_handle() }
}

pub(crate) fn terminal_width(stream: i32) -> usize {
    let mut about = CONSOLE_SCREEN_BUFFER_INFO::default();
    // SAFETY: `about` is live.
    if unsafe { console::GetConsoleScreenBufferInfo(handle(stream), &mut about) } == 0 {
        return 0;
    }
    (about.srWindow.Right - about.srWindow.Left + 1) as usize
}

/// The console is left as it is, since it may be a traced program's.
pub(crate) fn terminal_takes_escapes(stream: i32) -> bool {
    let mut mode = 0;
    // SAFETY: `mode` is live.
    unsafe { console::GetConsoleMode(handle(stream), &mut mode) };
    mode & console::ENABLE_VIRTUAL_TERMINAL_PROCESSING != 0
}
