//! Running the tracer's code on one of the program's threads, without the program noticing.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rangemark_recorder::{self as recorder, KeepErrno, OwnWork};

use crate::memory;
use crate::warning::warn_out_of_memory;

thread_local! {
    /// The tracer is making calls outside a callback, where the layer would report them. This has no destructor, and so
    /// is still there while the thread exits.
    static IS_TRACER: Cell<bool> = const { Cell::new(false) };
}

/// It is nearly always zero, which spares most calls the thread-local. A thread needs to see only its own change.
static THREADS_AS_TRACER: AtomicUsize = AtomicUsize::new(0);

/// Keeps `errno`, any panic and what it allocates from the program, and says if memory ran out.
pub(crate) fn guarded(body: &mut dyn FnMut()) {
    let _errno = KeepErrno::new();
    let _own_work = OwnWork::begin();
    recorder::guard(|| {
        body();
        if memory::is_exhausted() {
            warn_out_of_memory();
        }
    });
}

/// As [`guarded`], outside a callback. The driver calls that `body` makes are not taken for the program's.
pub(crate) fn as_tracer(body: &mut dyn FnMut()) {
    THREADS_AS_TRACER.fetch_add(1, Relaxed);
    let was_tracer = IS_TRACER.replace(true);
    guarded(body);
    IS_TRACER.replace(was_tracer);
    THREADS_AS_TRACER.fetch_sub(1, Relaxed);
}

/// Whether this thread is inside [`as_tracer`].
#[inline(always)]
pub(crate) fn is_tracer() -> bool {
    #[cold]
    #[inline(never)]
    fn this_thread_is() -> bool {
        IS_TRACER.get()
    }
    THREADS_AS_TRACER.load(Relaxed) != 0 && this_thread_is()
}
