//! The auxiliary vector: what the kernel told the program at `exec`.

use std::ffi::c_ulong;

use crate::sys::unix::errno::KeepErrno;

/// The entry of this `AT_*` type, or 0 if there is none.
pub(super) fn auxiliary(entry: c_ulong) -> usize {
    let _errno = KeepErrno::new();
    // SAFETY: any entry may be asked for.
    unsafe { libc::getauxval(entry) as usize }
}
