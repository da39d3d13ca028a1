//! Runs a program as if we were not there: it gets the signals that we get, and we end as it ends.
//!
//! Signals are blocked and waited for. That works as pid 1, for which the kernel drops a signal that is neither handled
//! nor blocked.
#![allow(unsafe_code)]

use std::mem::zeroed;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{self, Command, ExitStatus};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{io, panic};

use libc::{c_int, pid_t, sigset_t};
use rangemark_trace::runs::RunEnding;

#[cfg(all(target_os = "linux", not(rangemark_posix)))]
use super::linux as system;
#[cfg(any(target_os = "macos", rangemark_posix))]
use super::posix as system;

const PASSED_ON: [c_int; 10] = [
    libc::SIGHUP,
    libc::SIGINT,
    libc::SIGQUIT,
    libc::SIGABRT,
    libc::SIGUSR1,
    libc::SIGUSR2,
    libc::SIGALRM,
    libc::SIGTERM,
    libc::SIGXCPU,
    libc::SIGWINCH,
];

/// The action for SIGPIPE that this process inherited. Rust ignores that signal before `main`, and gives
/// children the default.
static ON_BROKEN_PIPE: AtomicUsize = AtomicUsize::new(libc::SIG_DFL);

#[used]
// SAFETY: the section holds pointers to functions, which the loader calls with arguments that this one ignores.
#[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
#[cfg_attr(target_os = "macos", unsafe(link_section = "__DATA,__mod_init_func"))]
static AT_LOAD: extern "C" fn() = {
    extern "C" fn remember() {
        ON_BROKEN_PIPE.store(set_action(libc::SIGPIPE, libc::SIG_IGN), Relaxed);
    }
    remember
};

/// A program that has been started.
pub struct RunningProgram {
    pid: pid_t,
    awaited: sigset_t,
    mask_before: sigset_t,
}

/// Starts the program. This process must have only one thread, or another could take the signals.
pub fn start(command: &mut Command) -> io::Result<RunningProgram> {
    extern "C" fn never_called(_: c_int) {}
    let awaited = signal_set(passed_on().chain([libc::SIGCHLD]));
    let mask_before = change_mask(libc::SIG_BLOCK, &awaited);
    // An ignored SIGCHLD, which can be inherited, would make the kernel throw the program's status away. And macOS
    // drops one that has the default action, even while it is blocked.
    let on_child = set_action(libc::SIGCHLD, never_called as extern "C" fn(c_int) as libc::sighandler_t);
    let prepare = move || {
        set_action(libc::SIGCHLD, on_child);
        set_action(libc::SIGPIPE, ON_BROKEN_PIPE.load(Relaxed));
        change_mask(libc::SIG_SETMASK, &mask_before);
        // SIGKILL cannot be passed on, so have the kernel do it.
        system::die_with_parent();
        Ok(())
    };
    // SAFETY: `prepare` makes only system calls, which is allowed between fork and exec.
    let child = unsafe { command.pre_exec(prepare) }.spawn()?;
    Ok(RunningProgram { pid: child.id() as pid_t, awaited, mask_before })
}

fn passed_on() -> impl Iterator<Item = c_int> {
    PASSED_ON.into_iter().chain(system::other_signals())
}

impl RunningProgram {
    pub fn pid(&self) -> u32 {
        self.pid as u32
    }

    /// Passes signals on until the program ends. They stay blocked afterwards.
    pub fn wait(&mut self) -> ExitStatus {
        loop {
            let (signal, has_reached_program) = system::next_signal(&self.awaited, self.pid);
            if signal == libc::SIGCHLD {
                if let Some(status) = self.reap() {
                    return status;
                }
            } else if signal > 0 && !has_reached_program {
                // SAFETY: the pid is still the program's, since only `reap` frees it.
                unsafe { libc::kill(self.pid, signal) };
            }
        }
    }

    /// Lets signals end this process again, once those that were meant for the program are dropped.
    pub fn release_signals(self) {
        for signal in passed_on() {
            // To ignore a signal drops it, even if it is waiting.
            set_action(signal, set_action(signal, libc::SIG_IGN));
        }
        set_action(libc::SIGCHLD, libc::SIG_DFL);
        change_mask(libc::SIG_SETMASK, &self.mask_before);
        // A write past a limit on file size then fails, instead of replacing the program's status.
        set_action(libc::SIGXFSZ, libc::SIG_IGN);
    }

    /// Collects every child that has ended: as pid 1, the orphans are ours too.
    fn reap(&self) -> Option<ExitStatus> {
        loop {
            let mut status = 0;
            // SAFETY: the pointer is to a live integer.
            match unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG) } {
                pid if pid == self.pid => return Some(ExitStatus::from_raw(status)),
                pid if pid <= 0 => return None,
                _ => {}
            }
        }
    }
}

/// Runs `work` so that its failure cannot change how this process ends, and tells how it ended. It is given the status
/// to [exit](exit_at_once) with if it must give up. This process must have only one thread.
///
/// Here that is in a child, which leaves no core file and does not outlive this process.
pub fn run_apart(_programs: ExitStatus, work: impl FnOnce(ExitStatus)) -> io::Result<ExitStatus> {
    // SAFETY: there is no other thread whose locks the child could inherit.
    let pid = unsafe { libc::fork() };
    if pid < 0 {
        return Err(io::Error::last_os_error());
    }
    if pid == 0 {
        system::die_with_parent();
        system::leave_no_core();
        let panicked = panic::catch_unwind(panic::AssertUnwindSafe(|| work(status_of_code(0)))).is_err();
        exit_at_once(status_of_code(if panicked { 101 } else { 0 }));
    }
    let mut status = 0;
    // SAFETY: the pointer is to a live integer.
    if unsafe { libc::waitpid(pid, &mut status, 0) } < 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(ExitStatus::from_raw(status))
}

pub fn status_of_code(code: u8) -> ExitStatus {
    ExitStatus::from_raw(i32::from(code) << 8)
}

pub fn ending(status: ExitStatus) -> RunEnding {
    match (status.signal(), status.code()) {
        (Some(signal), _) => RunEnding::Signal(system::number_on_linux(signal)),
        (None, Some(code)) => RunEnding::Exit(code),
        (None, None) => RunEnding::Unknown,
    }
}

/// Ends this process with a program's status, without using the heap or waiting for other threads.
pub fn exit_at_once(status: ExitStatus) -> ! {
    let code = end_like(status);
    // SAFETY: `_exit` runs no handler, so it does not matter what state other threads are in.
    unsafe { libc::_exit(code.into()) }
}

/// Dies of the signal that killed the program, or else gives the code to exit with.
pub fn end_like(status: ExitStatus) -> u8 {
    let Some(signal) = status.signal() else { return status.code().unwrap_or(1) as u8 };
    // Pid 1 cannot signal itself to death.
    if process::id() != 1 {
        // Our core file would replace the program's.
        system::leave_no_core();
        set_action(signal, libc::SIG_DFL);
        change_mask(libc::SIG_UNBLOCK, &signal_set([signal]));
        // SAFETY: the signal has its default action now, so no handler runs.
        unsafe { libc::raise(signal) };
    }
    128 + signal as u8
}

fn signal_set(signals: impl IntoIterator<Item = c_int>) -> sigset_t {
    // SAFETY: all zeros is the empty set.
    let mut set = unsafe { zeroed() };
    for signal in signals {
        // SAFETY: the pointer is to a live set.
        unsafe { libc::sigaddset(&mut set, signal) };
    }
    set
}

/// Returns the mask as it was.
fn change_mask(how: c_int, set: &sigset_t) -> sigset_t {
    let mut before = signal_set([]);
    // SAFETY: both pointers are to live sets.
    unsafe { libc::sigprocmask(how, set, &mut before) };
    before
}

/// Sets an action, and returns the action as it was.
fn set_action(signal: c_int, action: libc::sighandler_t) -> libc::sighandler_t {
    // SAFETY: the action is never a function that does anything.
    unsafe { libc::signal(signal, action) }
}
