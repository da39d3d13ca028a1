//! Calls about the recording as a whole. Those that write to the trace start it, if recording is enabled.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rangemark_format::{Count, header};

use crate::file::Claim;
use crate::start::{current_process, is_paused, start_process};
use crate::{identity, log, pause_word, sys};

/// Adds one to a counter in the trace.
pub fn count(what: Count) {
    if let Some(process) = start_process() {
        process.file.count(what);
    }
}

/// To be called before a range, mark or counter is given [a start](crate::Arg::start). A reader of a window of time then
/// knows that it may be in any block.
pub fn note_own_time() {
    if let Some(process) = start_process() {
        process.file.set_state(header::STATE_OWN_TIMES);
    }
}

/// Puts a sentence for the user into the trace; every reader shows it.
pub fn note(text: fmt::Arguments<'_>) {
    if let Some(process) = start_process() {
        process.add_note(text);
    }
}

/// Says something on stderr, and [notes](note) it.
pub fn warn(text: fmt::Arguments<'_>) {
    log::warn(text);
    note(text);
}

/// A [warning](warn) that is given once, however often its cause recurs.
#[derive(Default)]
pub struct OnceWarning(AtomicBool);

impl OnceWarning {
    pub const fn new() -> Self {
        Self(AtomicBool::new(false))
    }

    #[cold]
    pub fn warn(&self, text: fmt::Arguments<'_>) {
        if !self.0.swap(true, Relaxed) {
            warn(text);
        }
    }
}

/// Names a thread other than the caller's.
pub fn name_other_thread(tid: u32, name: &[u8]) {
    if let Some(process) = start_process() {
        process.add_thread_name(tid, name);
    }
}

/// True for the first recorder in the process that asks.
pub fn claim(claim: Claim) -> bool {
    let Some(process) = start_process() else { return false };
    process.file.control.claim(claim)
}

/// Whether any recorder in the process has made this [`claim`].
pub fn is_claimed(claim: Claim) -> bool {
    matches!(start_process(), Some(process) if process.file.control.is_claimed(claim))
}

/// Stops every recorder in the process from recording anything new. Ends are still recorded.
pub fn pause() {
    if let Some(process) = start_process() {
        process.file.control.set_paused(true);
    }
}

/// Undoes [`pause`], however often that was called.
pub fn resume() {
    if let Some(process) = start_process() {
        process.file.control.set_paused(false);
    }
}

/// Whether what is about to begin is left out because recording is paused. Each fast path asks this first.
#[inline(always)]
pub fn skips_for_pause() -> bool {
    /// A forked child comes here by its parent's word. It starts, so that it can be resumed by its own.
    #[cold]
    #[inline(never)]
    fn note_pause() -> bool {
        let Some(process) = start_process().filter(|process| process.file.control.is_paused()) else {
            return false;
        };
        process.file.set_state(header::STATE_PAUSED);
        pause_word::set_noted(true);
        true
    }
    pause_word::says_paused() && (pause_word::is_noted() || note_pause())
}

/// The opposite of [`is_paused`], for a caller that annotates only while this is true. It starts the trace:
/// until then no resume, from outside or by another recorder, could reach this one.
pub fn is_recording() -> bool {
    start_process();
    !is_paused()
}

/// Whether this process is a fork of the one that enabled recording.
pub fn is_forked() -> bool {
    if matches!(current_process(), Some(process) if process.is_forked) {
        return true;
    }
    matches!(identity::original_process(), Some(original) if original.pid != sys::process_id())
}

/// The absolute path of this recorder's file, once there is one. A guest in another's file has none.
pub fn trace_file() -> Option<&'static [u8]> {
    let file = &current_process()?.file;
    if file.is_guest() { None } else { Some(file.descriptor.path.as_bytes()) }
}
