//! A function to be called as late as the system allows in a normal exit.

use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Release};

/// A function that is called at most once.
pub(super) struct PendingCall(AtomicPtr<()>);

impl PendingCall {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()))
    }

    pub fn set(&self, function: extern "C" fn()) {
        self.0.store(function as *mut (), Release);
    }

    pub fn run(&self) {
        let address = self.0.swap(std::ptr::null_mut(), AcqRel);
        // SAFETY: it is null, which is `None`, or a function of this type that `set` stored.
        if let Some(function) = unsafe { std::mem::transmute::<*mut (), Option<extern "C" fn()>>(address) } {
            function();
        }
    }
}

static LAST: PendingCall = PendingCall::new();

/// Has `callback` called after the program's own exit handlers, whenever those were registered. There is room for one.
pub(crate) fn after_exit_handlers(callback: extern "C" fn()) {
    LAST.set(callback);
}

/// Each backend has the system call this.
pub(super) extern "C" fn run_last_call() {
    LAST.run();
}
