//! Supervising a program with what macOS has. `linux` says what each item must do.
#![allow(unsafe_code)]

use libc::{c_int, pid_t, sigset_t};
use rustix::process::{self, Resource, Rlimit};

pub fn other_signals() -> impl Iterator<Item = c_int> {
    std::iter::empty()
}

/// Nothing tells who sent it. One that a key can send is taken for the terminal's while we are in its foreground.
pub fn next_signal(set: &sigset_t, _program: pid_t) -> (c_int, bool) {
    let mut signal = 0;
    // SAFETY: both pointers are to live values.
    unsafe { libc::sigwait(set, &mut signal) };
    // SAFETY: the call takes no pointer.
    let is_in_foreground =
        |stream| unsafe { libc::tcgetpgrp(stream) } == process::getpgrp().as_raw_nonzero().get();
    let has_key = matches!(signal, libc::SIGINT | libc::SIGQUIT | libc::SIGWINCH);
    (signal, has_key && (0..3).any(is_in_foreground))
}

/// There is no way, so a program outlives a launcher that gets `SIGKILL`.
pub fn die_with_parent() {}

pub fn leave_no_core() {
    let _ = process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
}

/// Of the signals that end a process, only these have other numbers on macOS.
pub fn number_on_linux(signal: c_int) -> i32 {
    match signal {
        libc::SIGBUS => 7,
        libc::SIGUSR1 => 10,
        libc::SIGUSR2 => 12,
        libc::SIGSYS => 31,
        _ => signal,
    }
}
