//! The process's one tracer, and its lock. Nothing that can wait is called while the lock is held.

use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};
use std::sync::{Mutex, MutexGuard, TryLockError};
use std::time::Duration;

use level_zero_sys::Loader;

use crate::memory;
use crate::tracer::Tracer;

pub(crate) type LockedTracer = MutexGuard<'static, Tracer>;

/// How long an exit waits for the lock. A signal handler may have called `exit` while this very thread held it.
const MAX_EXIT_WAIT_MS: u32 = 200;

/// Null until first used, and again in a forked child. No tracer is ever freed.
static TRACER: AtomicPtr<Mutex<Tracer>> = AtomicPtr::new(null_mut());

/// The process is exiting, and calls may now escape the tracing layer: no handle can be trusted.
static IS_CLOSED: AtomicBool = AtomicBool::new(false);

/// The tracer, unless it is closed, is out of memory or has panicked.
pub(crate) fn lock(ze: &'static Loader) -> Option<LockedTracer> {
    let tracer = lock_even_if_stopped(ze)?;
    if memory::is_exhausted() { None } else { Some(tracer) }
}

/// For what a tracer that is out of memory must still do: hide the flags that it gave to pools, and destroy its own
/// events before their context.
pub(crate) fn lock_even_if_stopped(ze: &'static Loader) -> Option<LockedTracer> {
    if IS_CLOSED.load(Ordering::Relaxed) {
        return None;
    }
    let mutex = match existing() {
        Some(mutex) => mutex,
        None => create(ze)?,
    };
    let Ok(mut tracer) = mutex.lock() else { return None };
    // It may have been closed while this thread waited.
    if IS_CLOSED.load(Ordering::Relaxed) {
        return None;
    }
    if memory::is_exhausted() {
        tracer.stop();
    }
    Some(tracer)
}

fn existing() -> Option<&'static Mutex<Tracer>> {
    // Acquire pairs with the exchange in `create`.
    let tracer = TRACER.load(Ordering::Acquire);
    // SAFETY: it is null, or came from a `Box` that is never freed.
    unsafe { tracer.as_ref() }
}

/// If two threads race, both get the winner's tracer, and the other is leaked.
#[cold]
fn create(ze: &'static Loader) -> Option<&'static Mutex<Tracer>> {
    if memory::is_exhausted() {
        return None;
    }
    let new = Box::into_raw(Box::new(Mutex::new(Tracer::new(ze))));
    _ = TRACER.compare_exchange(null_mut(), new, Ordering::AcqRel, Ordering::Acquire);
    existing()
}

/// Reads the times that are there, counts the rest as lost, and touches no handle ever again.
pub(crate) fn close() {
    IS_CLOSED.store(true, Ordering::Relaxed);
    let Some(mutex) = existing() else { return };
    for _ in 0..MAX_EXIT_WAIT_MS {
        match mutex.try_lock() {
            Ok(mut tracer) if memory::is_exhausted() => return tracer.stop(),
            Ok(mut tracer) => return tracer.ledger.close_all(None),
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(1)),
            Err(TryLockError::Poisoned(_)) => return,
        }
    }
}

/// Leaves the parent's lock, handles and open runs to the parent.
pub(crate) extern "C" fn forget_in_child() {
    TRACER.store(null_mut(), Ordering::Relaxed);
}
