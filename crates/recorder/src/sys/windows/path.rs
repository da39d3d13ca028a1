//! Files and folders by their paths. Windows takes `/` as it does `\`, so the recorder's paths have only the first.

use std::ffi::CStr;
use std::ptr::null;

use rangemark_format::limits::PATH_BYTES;
use rangemark_format::text::Text;
use windows_sys::Win32::Foundation::INVALID_HANDLE_VALUE;
use windows_sys::Win32::Storage::FileSystem::{self as files, WIN32_FIND_DATAW};
use windows_sys::Win32::System::Environment::GetCurrentDirectoryW;

use super::error::{check, last_error};
use super::file::OpenFile;
use super::text::{WidePath, characters, fill_with, push_wide};
use crate::bytes::split_once;
use crate::sys::types::{DiskSpace, FileStatus, OsResult};

pub(crate) fn push_path(to: &mut Text<PATH_BYTES>, mut path: &[u8]) {
    while let Some((part, rest)) = split_once(path, b'\\') {
        to.push(part);
        to.push(b"/");
        path = rest;
    }
    to.push(path);
}

/// `/`, `C:`, `C:/` or `//server/share/`. In `//?/C:/`, the last two parts are as a server and a share.
pub(crate) fn root_length(path: &[u8]) -> usize {
    match path {
        [b'/', b'/', server @ ..] => {
            let rest = split_once(server, b'/').and_then(|(_, share)| split_once(share, b'/'));
            path.len() - rest.map_or(0, |(_, rest)| rest.len())
        }
        [b'/', ..] => 1,
        [_, b':', b'/', ..] => 3,
        [_, b':', ..] => 2,
        _ => 0,
    }
}

/// A file or a folder.
fn open_existing(path: &CStr, access: u32, flags: u32) -> OsResult<OpenFile> {
    OpenFile::with(path, access, files::OPEN_EXISTING, flags | files::FILE_FLAG_BACKUP_SEMANTICS)
}

pub(crate) fn status(path: &CStr) -> OsResult<FileStatus> {
    open_existing(path, files::FILE_READ_ATTRIBUTES, 0)?.fd.status()
}

/// Whether there is such a file or folder.
pub fn exists(path: &CStr) -> bool {
    status(path).is_ok()
}

pub(crate) fn link_status(path: &CStr) -> OsResult<FileStatus> {
    open_existing(path, files::FILE_READ_ATTRIBUTES, files::FILE_FLAG_OPEN_REPARSE_POINT)?.fd.status()
}

pub(crate) fn disk_space(path: &CStr) -> DiskSpace {
    open_existing(path, files::FILE_READ_ATTRIBUTES, 0).map(|file| file.fd.disk_space()).unwrap_or_default()
}

pub(crate) fn check_writable(folder: &CStr) -> OsResult<()> {
    open_existing(folder, files::FILE_ADD_FILE, 0)?;
    Ok(())
}

pub(crate) fn make_folder(path: &CStr) -> OsResult<()> {
    let path = WidePath::new(path.to_bytes())?;
    // SAFETY: the path ends with a zero.
    check("mkdir", unsafe { files::CreateDirectoryW(path.as_ptr(), null()) })
}

pub(crate) fn rename(from: &CStr, to: &CStr) -> OsResult<()> {
    let (from, to) = (WidePath::new(from.to_bytes())?, WidePath::new(to.to_bytes())?);
    // SAFETY: both paths end with a zero.
    check("rename", unsafe { files::MoveFileExW(from.as_ptr(), to.as_ptr(), 0) })
}

pub(crate) fn remove(path: &CStr) {
    let Ok(path) = WidePath::new(path.to_bytes()) else { return };
    // SAFETY: the path ends with a zero.
    unsafe { files::DeleteFileW(path.as_ptr()) };
    // SAFETY: the path ends with a zero.
    unsafe { files::RemoveDirectoryW(path.as_ptr()) };
}

pub(crate) fn for_each_entry(
    folder: &mut Text<PATH_BYTES>,
    visit: &mut dyn FnMut(&mut Text<PATH_BYTES>, &[u8]) -> OsResult<()>,
) -> OsResult<()> {
    let folder_length = folder.as_bytes().len();
    folder.push(b"/*");
    let pattern = WidePath::new(folder.as_bytes());
    folder.truncate(folder_length);
    let pattern = pattern?;
    let mut entry = WIN32_FIND_DATAW::default();
    // SAFETY: the pattern ends with a zero, and `entry` is live.
    let listing = unsafe { files::FindFirstFileW(pattern.as_ptr(), &mut entry) };
    if listing == INVALID_HANDLE_VALUE {
        return Err(last_error("listing a folder"));
    }
    let mut result = Ok(());
    while result.is_ok() {
        let mut name = Text::<1024>::new();
        push_wide(&mut name, &entry.cFileName);
        if !name.as_bytes().starts_with(b".") {
            folder.push(b"/");
            folder.push(name.as_bytes());
            result = visit(folder, name.as_bytes());
            folder.truncate(folder_length);
        }
        // SAFETY: the listing is open, and `entry` is live.
        if unsafe { files::FindNextFileW(listing, &mut entry) } == 0 {
            break;
        }
    }
    // SAFETY: the listing is open, and is not used again.
    unsafe { files::FindClose(listing) };
    result
}

/// Puts the folder that the call gives at the start of `into`, with no `/` at its end, and gives its length.
fn folder_from(call: unsafe extern "system" fn(u32, *mut u16) -> u32, into: &mut [u8]) -> usize {
    let mut wide = [0; PATH_BYTES];
    // SAFETY: the call writes at most the array's length.
    unsafe { call(wide.len() as u32, wide.as_mut_ptr()) };
    let length =
        fill_with(characters(&wide).map(|character| if character == '\\' { '/' } else { character }), into);
    length - usize::from(into[..length].ends_with(b"/"))
}

pub(crate) fn working_folder(into: &mut [u8]) -> usize {
    folder_from(GetCurrentDirectoryW, into)
}

pub(crate) fn push_temporary_folder(to: &mut Text<PATH_BYTES>) {
    let mut bytes = [0; PATH_BYTES];
    let length = folder_from(files::GetTempPathW, &mut bytes);
    to.push(&bytes[..length]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_root_is_known() {
        for (path, root) in [
            (r"C:\out\a", "C:/"),
            ("C:out", "C:"),
            (r"\out", "/"),
            (r"\\server\share\out", "//server/share/"),
            (r"\\server\share", "//server/share"),
            (r"\\?\C:\out", "//?/C:/"),
            (r"out\a", ""),
        ] {
            let mut text = Text::new();
            push_path(&mut text, path.as_bytes());
            assert_eq!(&text.as_bytes()[..root_length(text.as_bytes())], root.as_bytes(), "{path}");
        }
    }
}
