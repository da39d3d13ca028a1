//! What Linux adds to a child process for the work at exit.

use std::ffi::{CStr, c_int};
use std::io;

use rangemark_format::text::number;

pub(super) const COPY_CALL: &str = "clone";
/// A child with no exit signal is not waited for without it.
pub(super) const WAIT_FLAGS: c_int = libc::__WALL;

/// Returns twice, as `fork` does.
pub(super) fn copy_process() -> c_int {
    let none = 0_usize;
    // SAFETY: with no flags and no stack, the child gets a copy of this process and shares no memory with it.
    let mut pid = unsafe { libc::syscall(libc::SYS_clone, none, none, none, none, none) } as c_int;
    // qemu-user knows no exit signal but SIGCHLD.
    if pid < 0 && io::Error::last_os_error().raw_os_error() == Some(libc::EINVAL) {
        // SAFETY: the child gets a copy of this process, and leaves by `_exit`.
        pid = unsafe { libc::fork() };
    }
    pid
}

/// For the child, which may then map `budget` bytes on top of what it has inherited.
pub(super) fn confine_child(budget: u64) {
    // SAFETY: takes no pointer.
    unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong) };
    // This comes early, since the files in /proc of a process that is not dumpable are root's.
    volunteer_for_oom_killer();
    // SAFETY: takes no pointer.
    unsafe { libc::prctl(libc::PR_SET_DUMPABLE, 0 as libc::c_ulong) };
    limit_memory(budget);
}

/// Opens a file without the heap. On failure the descriptor is negative, and calls on it fail harmlessly.
fn open(path: &CStr, flags: c_int) -> c_int {
    // SAFETY: the path ends with a NUL.
    unsafe { libc::open(path.as_ptr(), flags) }
}

fn close(file: c_int) {
    // SAFETY: takes no pointer, and the descriptor was opened here.
    unsafe { libc::close(file) };
}

fn volunteer_for_oom_killer() {
    let file = open(c"/proc/self/oom_score_adj", libc::O_WRONLY);
    let highest = b"1000";
    // SAFETY: the pointer and the length are those of `highest`.
    unsafe { libc::write(file, highest.as_ptr().cast(), highest.len()) };
    close(file);
}

fn limit_memory(budget: u64) {
    let file = open(c"/proc/self/statm", libc::O_RDONLY);
    let mut text = [0_u8; 200];
    // SAFETY: the pointer and the length are those of `text`.
    unsafe { libc::read(file, text.as_mut_ptr().cast(), text.len()) };
    close(file);
    let Some(data_pages) = text.split(|&byte| byte == b' ').nth(5).and_then(number) else { return };
    // SAFETY: takes no pointer.
    let page_size = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64;
    let bytes = data_pages * page_size + budget;
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointer is to a live value.
    unsafe { libc::getrlimit(libc::RLIMIT_DATA, &mut limit) };
    if bytes < limit.rlim_cur {
        // SAFETY: the pointer is to a live value.
        unsafe { libc::setrlimit(libc::RLIMIT_DATA, &libc::rlimit { rlim_cur: bytes, ..limit }) };
    }
}
