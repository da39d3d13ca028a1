//! Whether recording is paused, in a form that takes three loads to find out.
#![allow(unsafe_code)]

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32};

use rangemark_format::control::PAUSED;

struct PauseWord {
    /// It points into the control page of this process, or of its parent until it has started. It is never null.
    word: AtomicPtr<AtomicU32>,
    /// Whether this process's header says that something was left out while paused.
    is_noted: AtomicBool,
}

static NOT_STARTED: AtomicU32 = AtomicU32::new(0);
static PAUSE: PauseWord = PauseWord {
    word: AtomicPtr::new(ptr::from_ref(&NOT_STARTED).cast_mut()),
    is_noted: AtomicBool::new(false),
};

/// For a process that has just started.
pub(crate) fn follow(word: &'static AtomicU32) {
    set_noted(false);
    PAUSE.word.store(ptr::from_ref(word).cast_mut(), Release);
}

#[inline(always)]
pub(crate) fn says_paused() -> bool {
    // SAFETY: the pointer was made from a reference that lasts for good.
    unsafe { &*PAUSE.word.load(Acquire) }.load(Relaxed) == PAUSED
}

#[inline(always)]
pub(crate) fn is_noted() -> bool {
    PAUSE.is_noted.load(Relaxed)
}

pub(crate) fn set_noted(is_noted: bool) {
    PAUSE.is_noted.store(is_noted, Relaxed);
}
