//! Loading a plugin.
#![allow(unsafe_code)]

use std::path::Path;

use libloading::{Error, Library};

/// One that lacks a function which it calls is refused now, as Windows always does, and not in the middle of an export.
///
/// # Safety
/// The library's constructors run.
#[cfg(unix)]
pub unsafe fn open_library(path: &Path) -> Result<Library, Error> {
    use libloading::os::unix;
    // SAFETY: the caller accepts that.
    Ok(unsafe { unix::Library::open(Some(path), unix::RTLD_NOW | unix::RTLD_LOCAL) }?.into())
}

/// # Safety
/// The library's constructors run.
#[cfg(windows)]
pub unsafe fn open_library(path: &Path) -> Result<Library, Error> {
    // SAFETY: the caller accepts that.
    unsafe { Library::new(path) }
}
