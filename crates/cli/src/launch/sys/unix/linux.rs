//! What Linux adds to supervising a program.
#![allow(unsafe_code)]

use libc::{c_int, pid_t, sigset_t};
use rustix::process::{self, DumpableBehavior, getpid, getsid};

/// Those to pass on that not every system has.
pub fn other_signals() -> impl Iterator<Item = c_int> {
    (libc::SIGRTMIN()..=libc::SIGRTMAX()).chain([libc::SIGPWR])
}

/// Waits for one of the set. Gives it, or less than 1, and whether the program has had it too.
pub fn next_signal(set: &sigset_t, program: pid_t) -> (c_int, bool) {
    // SAFETY: all zeros is a valid `siginfo_t`.
    let mut info: libc::siginfo_t = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to live values.
    let signal = unsafe { libc::sigwaitinfo(set, &mut info) };
    (signal, went_to_group(&info, program))
}

/// Whether the signal went to our whole process group, as a terminal's and the program's own do.
fn went_to_group(info: &libc::siginfo_t, program: pid_t) -> bool {
    if info.si_code == libc::SI_KERNEL {
        let to_leader_alone = info.si_signo == libc::SIGHUP && getsid(None) == Ok(getpid());
        return !to_leader_alone && info.si_signo != libc::SIGALRM;
    }
    if info.si_code != libc::SI_USER {
        return false;
    }
    // SAFETY: the kernel fills in the sender for `SI_USER`.
    let sender = unsafe { info.si_pid() };
    sender == program
}

pub fn die_with_parent() {
    let _ = process::set_parent_process_death_signal(Some(process::Signal::KILL));
}

pub fn leave_no_core() {
    let _ = process::set_dumpable_behavior(DumpableBehavior::NotDumpable);
}

pub fn number_on_linux(signal: c_int) -> i32 {
    signal
}
