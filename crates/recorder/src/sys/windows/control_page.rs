//! How a second copy of the recorder in a process finds the first: the control page's path is kept in shared memory
//! that is named after the process, and that ends with it.

use std::ffi::CStr;
use std::ptr::null;

use rangemark_format::limits::PATH_BYTES;
use rangemark_format::text::Text;
use windows_sys::Win32::Foundation::{CloseHandle, ERROR_ALREADY_EXISTS, INVALID_HANDLE_VALUE};
use windows_sys::Win32::System::Memory::{
    CreateFileMappingW, FILE_MAP_WRITE, OpenFileMappingW, PAGE_READWRITE,
};

use super::error::last_code;
use super::memory::Mapping;
use super::process::{process_id, start_stamp};
use super::text::to_wide;
use crate::bytes::before_first;

/// Recorders of all versions must agree on it. It ends with a zero.
fn section_name() -> [u16; 64] {
    let mut name = Text::<64>::new();
    name.print(format_args!(r"Local\rangemark-{}-{}", process_id(), start_stamp().unwrap_or(0)));
    let mut wide = [0; 64];
    to_wide(name.as_bytes(), &mut wide);
    wide
}

/// Only the first call in a process counts. Its handle stays open, which keeps the name.
pub(crate) fn publish_control_page(path: &CStr) {
    let name = section_name();
    // SAFETY: the name ends with a zero.
    let section = unsafe {
        CreateFileMappingW(INVALID_HANDLE_VALUE, null(), PAGE_READWRITE, 0, PATH_BYTES as u32, name.as_ptr())
    };
    if section.is_null() || last_code() == ERROR_ALREADY_EXISTS {
        return;
    }
    let Ok(view) = Mapping::of_section(section, 0, PATH_BYTES) else { return };
    let length = path.count_bytes().min(PATH_BYTES - 1);
    // SAFETY: the view is longer than that, and is no part of the path.
    unsafe { view.start().as_ptr().copy_from_nonoverlapping(path.as_ptr().cast(), length) };
}

pub(crate) fn find_control_page(
    path: &mut Text<PATH_BYTES>,
    accept: fn(&mut Text<PATH_BYTES>) -> bool,
) -> bool {
    let name = section_name();
    // SAFETY: the name ends with a zero.
    let section = unsafe { OpenFileMappingW(FILE_MAP_WRITE, 0, name.as_ptr()) };
    if section.is_null() {
        return false;
    }
    let view = Mapping::of_section(section, 0, PATH_BYTES);
    // SAFETY: the handle was opened above. A view needs none.
    unsafe { CloseHandle(section) };
    let Ok(view) = view else { return false };
    path.refill(|room| {
        // SAFETY: the room is shorter than the view. A path that is half written is not accepted.
        unsafe { room.as_mut_ptr().copy_from_nonoverlapping(view.start().as_ptr(), room.len()) };
        before_first(room, 0).len()
    });
    accept(path)
}
