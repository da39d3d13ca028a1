//! The process's environment, ids and host.

use std::ffi::CStr;

use rangemark_format::text::Text;

use crate::bytes::c_text;

#[cfg(target_os = "linux")]
pub fn is_setuid() -> bool {
    let _errno = super::errno::KeepErrno::new();
    // SAFETY: any entry may be asked for.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}

#[cfg(target_os = "macos")]
pub fn is_setuid() -> bool {
    // SAFETY: the function has no preconditions.
    unsafe { libc::issetugid() != 0 }
}

/// An environment variable's value. A setuid or setgid program sees none.
pub fn env(name: &CStr) -> Option<&'static [u8]> {
    if is_setuid() {
        return None;
    }
    // SAFETY: the name ends with a NUL.
    let value = unsafe { libc::getenv(name.as_ptr()) };
    // SAFETY: a value is null or ends with a NUL, and the C library never frees one.
    unsafe { c_text(value) }
}

pub(crate) fn process_id() -> u32 {
    std::process::id()
}

pub(crate) fn parent_process_id() -> u32 {
    std::os::unix::process::parent_id()
}

/// The user who will own the files that this process creates.
pub(crate) fn user_id() -> u32 {
    // SAFETY: the function has no preconditions.
    unsafe { libc::geteuid() }
}

pub(crate) fn host_name() -> Text<128> {
    // SAFETY: a `utsname` holds only bytes, so all zeros is valid.
    let mut system: libc::utsname = unsafe { std::mem::zeroed() };
    // SAFETY: the call fills no more than one `utsname`.
    unsafe { libc::uname(&mut system) };
    let mut host = Text::new();
    // SAFETY: the field ends with a NUL, whether the call filled it or not.
    host.push(unsafe { CStr::from_ptr(system.nodename.as_ptr()) }.to_bytes());
    host
}
