//! Files and folders by their paths.

use std::ffi::CStr;

use rangemark_format::limits::PATH_BYTES;
use rangemark_format::text::Text;

use super::thread::uncancelled;
use crate::bytes::before_first;
use crate::sys::types::{DiskSpace, OsResult};
use crate::sys::unix::errno::{check, last_error};
use crate::sys::unix::status::{blank_figures, space_of};

pub(crate) fn disk_space(path: &CStr) -> DiskSpace {
    let mut figures = blank_figures();
    // SAFETY: the path ends with a NUL, and the call fills no more than one `statfs`.
    unsafe { libc::statfs(path.as_ptr(), &mut figures) };
    space_of(&figures)
}

pub(crate) fn make_folder(path: &CStr) -> OsResult<()> {
    // SAFETY: the path ends with a NUL.
    check("mkdir", unsafe { libc::mkdir(path.as_ptr(), 0o777) }.into())?;
    Ok(())
}

pub(crate) fn remove(path: &CStr) {
    // SAFETY: the path ends with a NUL.
    unsafe { libc::remove(path.as_ptr()) };
}

/// POSIX lists a folder only through `opendir`, which calls `malloc`. Nothing but a snapshot needs this.
pub(crate) fn for_each_entry(
    folder: &mut Text<PATH_BYTES>,
    visit: &mut dyn FnMut(&mut Text<PATH_BYTES>, &[u8]) -> OsResult<()>,
) -> OsResult<()> {
    let folder_length = folder.as_bytes().len();
    uncancelled(|| {
        // SAFETY: the path ends with a NUL.
        let listing = unsafe { libc::opendir(folder.as_c_str().as_ptr()) };
        if listing.is_null() {
            return Err(last_error("opendir"));
        }
        let mut result = Ok(());
        while result.is_ok() {
            // SAFETY: the listing is open, and only this thread knows of it.
            let entry = unsafe { libc::readdir(listing) };
            if entry.is_null() {
                break;
            }
            // An entry may be shorter than its type, so no reference to it is made.
            let name = entry.wrapping_byte_add(std::mem::offset_of!(libc::dirent, d_name));
            // SAFETY: the name ends with a NUL, and lasts until the next entry is read.
            let name = unsafe { CStr::from_ptr(name.cast()) }.to_bytes();
            if !name.starts_with(b".") {
                folder.push(b"/");
                folder.push(name);
                result = visit(folder, name);
                folder.truncate(folder_length);
            }
        }
        // SAFETY: the listing is open, and is not used again.
        unsafe { libc::closedir(listing) };
        result
    })
}

pub(crate) fn check_writable(folder: &CStr) -> OsResult<()> {
    // SAFETY: the path ends with a NUL.
    check("access", unsafe { libc::access(folder.as_ptr(), libc::W_OK | libc::X_OK) }.into())?;
    Ok(())
}

pub(crate) fn working_folder(into: &mut [u8]) -> usize {
    // SAFETY: the call writes at most the slice's length.
    let found = uncancelled(|| unsafe { libc::getcwd(into.as_mut_ptr().cast(), into.len()) });
    if found.is_null() { 0 } else { before_first(into, 0).len() }
}
