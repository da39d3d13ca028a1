//! The last reading of times, when the main thread ends.
//!
//! A thread-local destructor runs at the last moment when every handle is known to be alive: the tracing layer reports
//! none of the calls that exit handlers make.

use std::cell::Cell;

use rangemark_recorder as recorder;

use crate::guard::as_tracer;
use crate::{lock, memory};

/// Larger than any block in glibc's cache of freed ones, which its `calloc` does not use.
const TRIAL_BYTES: usize = 2048;

struct CloseAtExit;

impl Drop for CloseAtExit {
    fn drop(&mut self) {
        if recorder::thread_id() == std::process::id() {
            as_tracer(&mut lock::close);
        }
    }
}

thread_local! {
    static IS_REGISTERED: Cell<bool> = const { Cell::new(false) };
    static CLOSE_AT_EXIT: CloseAtExit = const { CloseAtExit };
}

/// Every thread that uses the driver does this, since any of them is the main thread of a child that it forks.
#[inline]
pub(crate) fn close_tracer_at_exit() {
    if !IS_REGISTERED.replace(true) {
        register_destructor();
    }
}

/// The C library allocates to register a destructor, and aborts if it cannot. So its heap is tried first.
#[cold]
fn register_destructor() {
    // SAFETY: any size may be asked for.
    let block = std::hint::black_box(unsafe { libc::malloc(TRIAL_BYTES) });
    if block.is_null() {
        return memory::set_exhausted();
    }
    // SAFETY: the block is the one just allocated.
    unsafe { libc::free(block) };
    _ = CLOSE_AT_EXIT.try_with(|_| ());
}
