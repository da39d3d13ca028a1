//! Files and folders by their paths.

use std::ffi::CStr;

use rangemark_format::limits::PATH_BYTES;
use rangemark_format::text::Text;

use super::file::OpenFile;
use super::syscall::syscall;
use crate::bytes::{before_first, split_once};
use crate::sys::types::{DiskSpace, OpenMode, OsResult};
use crate::sys::unix::errno::check;
use crate::sys::unix::status::{blank_figures, space_of};

/// The space of the file system that holds `path`.
pub(crate) fn disk_space(path: &CStr) -> DiskSpace {
    let mut figures = blank_figures();
    // SAFETY: the path ends with a NUL, and the call fills no more than one `statfs`.
    unsafe { syscall!(SYS_statfs, path.as_ptr(), &raw mut figures) };
    space_of(&figures)
}

/// Makes one folder, whose parent must exist.
pub(crate) fn make_folder(path: &CStr) -> OsResult<()> {
    // SAFETY: the path ends with a NUL.
    check("mkdir", unsafe { syscall!(SYS_mkdirat, libc::AT_FDCWD, path.as_ptr(), 0o777) })?;
    Ok(())
}

/// Removes a file, or a folder that is empty, if it can.
pub(crate) fn remove(path: &CStr) {
    for flags in [0, libc::AT_REMOVEDIR] {
        // SAFETY: the path ends with a NUL.
        unsafe { syscall!(SYS_unlinkat, libc::AT_FDCWD, path.as_ptr(), flags) };
    }
}

/// Calls `visit` with the path and the name of each entry of a folder that is not hidden, until it fails. The path is made
/// in `folder`, which is then put back as it was.
pub(crate) fn for_each_entry(
    folder: &mut Text<PATH_BYTES>,
    visit: &mut dyn FnMut(&mut Text<PATH_BYTES>, &[u8]) -> OsResult<()>,
) -> OsResult<()> {
    // Offsets in a `linux_dirent64`.
    const LENGTH: usize = 16;
    const NAME: usize = 19;
    let folder_length = folder.as_bytes().len();
    // The slash lets the folder be a symbolic link.
    folder.push(b"/");
    let opened = OpenFile::open(folder.as_c_str(), OpenMode::Read);
    folder.truncate(folder_length);
    let opened = opened?;
    let mut buffer = [0_u8; 512];
    loop {
        // SAFETY: the call writes at most the buffer's length.
        let length = unsafe { syscall!(SYS_getdents64, opened.fd.0, buffer.as_mut_ptr(), buffer.len()) };
        let mut rest = &buffer[..check("getdents", length)?];
        if rest.is_empty() {
            return Ok(());
        }
        while !rest.is_empty() {
            let (entry, after) = rest.split_at(u16::from_ne_bytes([rest[LENGTH], rest[LENGTH + 1]]).into());
            rest = after;
            let name = before_first(&entry[NAME..], 0);
            if !name.starts_with(b".") {
                folder.push(b"/");
                folder.push(name);
                let result = visit(folder, name);
                folder.truncate(folder_length);
                result?;
            }
        }
    }
}

/// Fails unless this process may create files in the folder.
pub(crate) fn check_writable(folder: &CStr) -> OsResult<()> {
    let access = libc::W_OK | libc::X_OK;
    // SAFETY: the path ends with a NUL.
    check("access", unsafe { syscall!(SYS_faccessat, libc::AT_FDCWD, folder.as_ptr(), access) })?;
    Ok(())
}

/// Puts the path of the working folder at the start of `into`, and gives its length. That is 0 if it is not known.
pub(crate) fn working_folder(into: &mut [u8]) -> usize {
    // SAFETY: the call writes at most the slice's length.
    let with_nul = unsafe { syscall!(SYS_getcwd, into.as_mut_ptr(), into.len()) };
    if with_nul > 0 { with_nul as usize - 1 } else { 0 }
}

/// Lets [`find_control_page`] find this file. Here it is enough that it is mapped.
pub(crate) fn publish_control_page(_path: &CStr) {}

/// Puts the path of each file that may be this process's control page into `path`, until `accept` gives true. False if
/// it never does. `accept` may change the path.
#[inline(never)]
pub(crate) fn find_control_page(
    path: &mut Text<PATH_BYTES>,
    accept: fn(&mut Text<PATH_BYTES>) -> bool,
) -> bool {
    let Ok(maps) = OpenFile::open(c"/proc/self/maps", OpenMode::Read) else { return false };
    let mut buffer = [0; 1024];
    path.truncate(0);
    while let Ok(mut rest @ [_, ..]) = maps.fd.read(&mut buffer) {
        while let Some((end_of_line, after)) = split_once(rest, b'\n') {
            push_path_field(path, end_of_line);
            if !path.is_cut() && accept(path) {
                return true;
            }
            path.truncate(0);
            rest = after;
        }
        push_path_field(path, rest);
    }
    false
}

/// Takes the next piece of a line of `/proc/self/maps`. The path is the last field, and the only one with a slash.
fn push_path_field(path: &mut Text<PATH_BYTES>, piece: &[u8]) {
    if !path.as_bytes().is_empty() {
        path.push(piece);
    } else if let Some((other_fields, _)) = split_once(piece, b'/') {
        path.push(&piece[other_fields.len()..]);
    }
}
