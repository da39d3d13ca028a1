//! The process, and what tells it and its host from others.

use std::ffi::{CStr, c_char};

use rangemark_format::text::number;

use super::auxiliary::auxiliary;
use super::file::read_small;
use crate::bytes::{after_last, before_first, split_once};
use crate::sys::types::OsResult;
use crate::sys::unix::status::status;

/// The file name of the program.
pub(crate) fn program_name() -> &'static [u8] {
    let path = auxiliary(libc::AT_EXECFN) as *const c_char;
    if path.is_null() {
        return b"program";
    }
    // SAFETY: the kernel put this string, with its NUL, on the first thread's stack, which is never unmapped.
    after_last(unsafe { CStr::from_ptr(path) }.to_bytes(), b'/')
}

/// When the process started, in the system's own unit. It tells two processes with one pid apart.
pub(crate) fn start_stamp() -> Option<u64> {
    let mut buffer = [0; 512];
    let Ok(line) = read_small(c"/proc/self/stat", &mut buffer) else { return None };
    // The second field is the program's name in brackets, and may hold anything. This is the 22nd.
    let mut fields = after_last(line, b')');
    for _ in 0..20 {
        (_, fields) = split_once(fields, b' ')?;
    }
    number(before_first(fields, b' '))
}

/// When the process started, on the clock of `boot_ns`.
pub(crate) fn start_ns() -> Option<u64> {
    let per_second = auxiliary(libc::AT_CLKTCK).max(1) as u64;
    Some(start_stamp()? * (1_000_000_000 / per_second))
}

/// Bytes that are new at each `exec`, and that `fork` keeps. They are a secret: the C library seeds its stack guard
/// from them.
pub(crate) fn exec_random() -> [u8; 16] {
    let random = auxiliary(libc::AT_RANDOM) as *const [u8; 16];
    if random.is_null() {
        return [0; 16];
    }
    // SAFETY: the kernel put 16 bytes there, on the first thread's stack, which is never unmapped.
    unsafe { *random }
}

/// Bytes that are new each time that the host boots.
pub(crate) fn boot_id(into: &mut [u8; 64]) -> OsResult<&[u8]> {
    read_small(c"/proc/sys/kernel/random/boot_id", into)
}

/// Differs between containers whose clocks count from different moments. It is 0 if not known.
pub(crate) fn time_namespace() -> u64 {
    namespace(c"/proc/self/ns/time")
}

/// Differs between containers that may give out the same pid. It is 0 if not known.
pub(crate) fn pid_namespace() -> u64 {
    namespace(c"/proc/self/ns/pid")
}

fn namespace(link: &CStr) -> u64 {
    match status(link) {
        Ok(status) => status.id.inode,
        Err(_) => 0,
    }
}
