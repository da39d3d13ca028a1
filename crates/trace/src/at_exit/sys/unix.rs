//! The thread that makes the children, and how they print.

use std::ffi::c_void;
use std::{mem, ptr};

use rangemark_recorder::{BlockedSignals, guard, log};

use super::child::ChildFailure;

/// Runs `work` on a new thread: the exiting one has lost its thread-locals and may have a small stack. The new one
/// blocks all signals, so a broken pipe or a file size limit cannot change the exit status.
pub(crate) fn on_safe_thread(work: fn()) -> Result<(), ChildFailure> {
    extern "C" fn start(work: *mut c_void) -> *mut c_void {
        // SAFETY: this is the function that is passed below.
        guard(unsafe { mem::transmute::<*mut c_void, fn()>(work) });
        ptr::null_mut()
    }
    let mut thread = mem::MaybeUninit::uninit();
    let blocked = BlockedSignals::new();
    // SAFETY: the place for the id is live, and `start` takes its argument for such a function.
    let error = unsafe { libc::pthread_create(thread.as_mut_ptr(), ptr::null(), start, work as *mut c_void) };
    drop(blocked);
    if error != 0 {
        return Err(ChildFailure::Call("pthread_create", error));
    }
    // SAFETY: `pthread_create` succeeded, so it has written the id.
    let thread = unsafe { thread.assume_init() };
    // SAFETY: the thread is not detached, and is joined only here.
    unsafe { libc::pthread_join(thread, ptr::null_mut()) };
    Ok(())
}

/// Writes to stderr, and gives up on a reader that takes nothing for a while.
pub(crate) fn print(text: &str) {
    const PATIENCE_MS: i32 = 2000;
    let mut rest = text.as_bytes();
    while !rest.is_empty() && log::is_stderr_unchanged() {
        let mut stderr = libc::pollfd { fd: libc::STDERR_FILENO, events: libc::POLLOUT, revents: 0 };
        // SAFETY: the pointer is to one live `pollfd`.
        if unsafe { libc::poll(&mut stderr, 1, PATIENCE_MS) } != 1 {
            return;
        }
        // A pipe that is ready takes this much without blocking.
        let length = rest.len().min(libc::PIPE_BUF);
        // SAFETY: `rest` has at least `length` bytes.
        let written = unsafe { libc::write(stderr.fd, rest.as_ptr().cast(), length) };
        let Ok(written @ 1..) = usize::try_from(written) else { return };
        rest = &rest[written..];
    }
}
