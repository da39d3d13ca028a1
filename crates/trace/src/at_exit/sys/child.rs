//! Doing work in a child process, so that nothing that becomes of the work reaches the traced program.
//!
//! Reading a trace needs the heap. In a Rust program the allocator is the program's, and a failed allocation aborts
//! the process, so the only way to survive one is to have it happen in another process.
//!
//! | danger | what keeps it from the program, on Linux |
//! | --- | --- |
//! | `SIGCHLD`, `wait` and `pthread_atfork` handlers | The child is a raw `clone` with no exit signal. |
//! | crash handlers and core files | The child has the default actions, and is not dumpable. |
//! | using up the machine's memory | `RLIMIT_DATA`, one thread, and first place with the OOM killer. |
//! | an orphan, if the program is killed | `PR_SET_PDEATHSIG`. |
//! | a lock that another thread held at the clone | Timers; see below. |
//!
//! The child has only the thread that made it, so a lock that any other held stays locked. That is most likely the
//! allocator's. So the child first tries the allocator under a short timer, and if it is stuck there a new child is
//! made. After that, the work runs under a time limit.
//!
//! POSIX has only `fork`, the default actions and the timers.

use std::ffi::c_int;
use std::os::unix::process::parent_id;
use std::path::Path;
use std::{fmt, hint, io, mem, panic, process, ptr};

use rangemark_format::EXTENSION;
use rangemark_format::limits::PATH_BYTES;
use rangemark_format::text::Text;

#[cfg(all(target_os = "linux", not(rangemark_posix)))]
use super::linux as system;
#[cfg(any(target_os = "macos", rangemark_posix))]
use super::posix as system;

/// How much memory the child may map, on top of what it inherits.
const MEMORY_BUDGET_MIB: u64 = 128;
/// The time limit for any work, to which [`allow_time_for`] adds.
const BASE_SECONDS: u32 = 10;
/// Each child waits 0.1 s longer for the allocator than the one before, so all of them wait 3.6 s.
const MAX_ATTEMPTS: u8 = 8;

const EXIT_PANICKED: c_int = 101;
const EXIT_ALLOCATOR_LOCKED: c_int = 102;

/// Why the work was not finished. Showing it does not use the heap.
pub(crate) enum ChildFailure {
    /// A call failed, with this `errno`.
    Call(&'static str, c_int),
    /// The child ended early, with this status from `waitpid`.
    Ended { pid: c_int, status: c_int },
}

impl ChildFailure {
    fn of_last_call(call: &'static str) -> Self {
        Self::Call(call, io::Error::last_os_error().raw_os_error().unwrap_or(0))
    }

    /// Removes what [`write_file`](crate::perfetto::write_file) was writing beside `own` when the child died.
    pub fn remove_partial_file(&self, own: &Path) {
        let Self::Ended { pid, .. } = self else { return };
        let mut path = Text::<PATH_BYTES>::new();
        path.push(own.as_os_str().as_encoded_bytes().strip_suffix(EXTENSION.as_bytes()).unwrap_or_default());
        path.print(format_args!("{pid}.partial"));
        // SAFETY: the path ends with a NUL.
        unsafe { libc::unlink(path.as_c_str().as_ptr()) };
    }
}

impl fmt::Display for ChildFailure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Call(call, libc::EAGAIN | libc::ENOMEM) => {
                write!(out, "{call} failed: out of memory or processes")
            }
            Self::Call(call, errno) => write!(out, "{call} failed with error {errno}"),
            Self::Ended { status, .. } if libc::WIFEXITED(status) => match libc::WEXITSTATUS(status) {
                EXIT_ALLOCATOR_LOCKED => write!(out, "another thread holds the allocator's lock"),
                code => write!(out, "the reader ended with status {code}"),
            },
            Self::Ended { status, .. } => match libc::WTERMSIG(status) {
                libc::SIGABRT => write!(out, "out of memory (work at exit may use {MEMORY_BUDGET_MIB} MiB)"),
                libc::SIGALRM => write!(out, "the reader ran out of time"),
                signal => write!(out, "the reader was killed by signal {signal}"),
            },
        }
    }
}

/// Runs `work` in a child, and waits for it. This process's heap is not used.
///
/// The calling thread must block signals until it ends. Raw `clone` leaves its id in the child's C library, so
/// musl's `abort` sends `SIGABRT` here.
pub(crate) fn run_apart(work: &dyn Fn()) -> Result<(), ChildFailure> {
    let parent = process::id();
    let mut attempt = 1;
    loop {
        let pid = system::copy_process();
        if pid < 0 {
            return Err(ChildFailure::of_last_call(system::COPY_CALL));
        }
        if pid == 0 {
            run_as_child(parent, attempt, work);
        }
        let status = wait(pid)?;
        if status == 0 {
            return Ok(());
        }
        let is_locked = libc::WIFEXITED(status) && libc::WEXITSTATUS(status) == EXIT_ALLOCATOR_LOCKED;
        if !is_locked || attempt == MAX_ATTEMPTS {
            return Err(ChildFailure::Ended { pid, status });
        }
        attempt += 1;
    }
}

/// For the child: restarts its time limit, with a second more for each MiB that it is about to read.
pub(crate) fn allow_time_for(bytes: u64) {
    // SAFETY: takes no pointer.
    unsafe { libc::alarm(BASE_SECONDS.saturating_add((bytes >> 20) as u32)) };
}

/// For the child: while this lives there is no stderr, where Rust would announce a failed allocation.
///
/// The descriptor's number may go to a file of the work's: to one that it only reads, or to one that it does not finish
/// if there is something to announce. The work must close its files before this is dropped.
pub(crate) struct ClosedStderr {
    /// Negative if stderr could not be saved, and so was left open.
    saved: c_int,
}

impl ClosedStderr {
    pub fn new() -> Self {
        // SAFETY: takes no pointer.
        let saved = unsafe { libc::dup(libc::STDERR_FILENO) };
        if saved >= 0 {
            close(libc::STDERR_FILENO);
        }
        Self { saved }
    }
}

impl Drop for ClosedStderr {
    fn drop(&mut self) {
        if self.saved >= 0 {
            // SAFETY: takes no pointer, and no file of the work's has the number any more.
            unsafe { libc::dup2(self.saved, libc::STDERR_FILENO) };
            close(self.saved);
        }
    }
}

fn wait(pid: c_int) -> Result<c_int, ChildFailure> {
    let mut status = 0;
    // SAFETY: the pointer is to a live integer.
    while unsafe { libc::waitpid(pid, &mut status, system::WAIT_FLAGS) } < 0 {
        match ChildFailure::of_last_call("waitpid") {
            ChildFailure::Call(_, libc::EINTR) => {}
            // The child has ended, and the program has taken its status.
            ChildFailure::Call(_, libc::ECHILD) => break,
            failure => return Err(failure),
        }
    }
    Ok(status)
}

fn run_as_child(parent: u32, attempt: u8, work: &dyn Fn()) -> ! {
    system::confine_child(MEMORY_BUDGET_MIB << 20);
    if parent_id() != parent {
        exit(1);
    }
    // The program's allocator may be annotated.
    rangemark_recorder::disable();
    crash_quietly();
    let result = panic::catch_unwind(panic::AssertUnwindSafe(|| {
        let closed = ClosedStderr::new();
        try_allocator(attempt);
        drop(closed);
        work();
    }));
    exit(if result.is_ok() { 0 } else { EXIT_PANICKED })
}

fn exit(code: c_int) -> ! {
    // SAFETY: takes no pointer. It runs none of the program's exit handlers, and flushes none of its streams.
    unsafe { libc::_exit(code) }
}

fn close(file: c_int) {
    // SAFETY: takes no pointer, and no Rust object owns the descriptor: it is the child's stderr, or a copy of that.
    unsafe { libc::close(file) };
}

/// Every other signal is blocked, and stays so.
fn crash_quietly() {
    use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
    for signal in [SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP] {
        set_action(signal, libc::SIG_DFL);
    }
    // On Linux too: Valgrind and qemu write core files of their own, and look only at this limit.
    // SAFETY: the pointer is to a live value.
    unsafe { libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 }) };
}

fn set_action(signal: c_int, action: libc::sighandler_t) {
    // SAFETY: the action is the default, or a function that only exits.
    unsafe { libc::signal(signal, action) };
}

/// Exits if the allocator does not answer. Some allocators have a lock for each size, so it asks for many.
/// It leaves the time limit running.
fn try_allocator(attempt: u8) {
    unsafe extern "C" {
        fn setitimer(which: c_int, new: &libc::itimerval, old: *mut libc::itimerval) -> c_int;
    }
    extern "C" fn give_up(_signal: c_int) {
        exit(EXIT_ALLOCATOR_LOCKED);
    }
    set_action(libc::SIGALRM, give_up as extern "C" fn(c_int) as libc::sighandler_t);
    let interval = libc::timeval { tv_sec: 0, tv_usec: 0 };
    let value = libc::timeval { tv_sec: 0, tv_usec: libc::suseconds_t::from(attempt) * 100_000 };
    let timer = libc::itimerval { it_interval: interval, it_value: value };
    // SAFETY: the new value is live, and the old one is not asked for.
    unsafe { setitimer(libc::ITIMER_REAL, &timer, ptr::null_mut()) };
    // SAFETY: a signal set is an array of bits, and all zeros is the empty one.
    let mut alarm: libc::sigset_t = unsafe { mem::zeroed() };
    // SAFETY: the pointer is to that live set.
    unsafe { libc::sigaddset(&mut alarm, libc::SIGALRM) };
    // SAFETY: the set is live, and the old mask is not asked for.
    unsafe { libc::pthread_sigmask(libc::SIG_UNBLOCK, &alarm, ptr::null_mut()) };
    let mut size = 8;
    while size < 64 << 10 {
        hint::black_box(Vec::<u8>::with_capacity(size));
        size += size / 4;
    }
    allow_time_for(0);
    set_action(libc::SIGALRM, libc::SIG_DFL);
}
