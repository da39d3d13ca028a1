//! Finding the loader on each system.

use libloading::Library;

pub const LIBRARY: &str = if cfg!(windows) { "ze_loader.dll" } else { "libze_loader.so.1" };

#[cfg(target_os = "linux")]
pub fn already_loaded() -> Option<Library> {
    use libloading::os::unix;
    const RTLD_NOLOAD: i32 = 4;
    // SAFETY: with RTLD_NOLOAD no initialiser runs.
    Some(unsafe { unix::Library::open(Some(LIBRARY), unix::RTLD_LAZY | RTLD_NOLOAD) }.ok()?.into())
}

#[cfg(not(target_os = "linux"))]
pub fn already_loaded() -> Option<Library> {
    None
}
