//! Paths.

use std::ffi::CStr;

use rangemark_format::limits::PATH_BYTES;
use rangemark_format::text::Text;

use super::errno::check;
use super::process::env;
use crate::sys::types::OsResult;

/// Appends a path that the user gave.
pub(crate) fn push_path(to: &mut Text<PATH_BYTES>, path: &[u8]) {
    to.push(path);
}

/// How much of the start of the path names a root, which cannot be created. It is 0 if the path is relative.
pub(crate) fn root_length(path: &[u8]) -> usize {
    usize::from(path.starts_with(b"/"))
}

/// Appends the absolute path of the folder for temporary files.
pub(crate) fn push_temporary_folder(to: &mut Text<PATH_BYTES>) {
    to.push(match env(c"TMPDIR") {
        Some(folder @ [b'/', ..]) => folder,
        _ => b"/tmp",
    });
}

pub(crate) fn rename(from: &CStr, to: &CStr) -> OsResult<()> {
    // SAFETY: both paths end with a NUL.
    let result = unsafe { libc::rename(from.as_ptr(), to.as_ptr()) };
    check("rename", result.into())?;
    Ok(())
}
