//! `RANGEMARK=summary` and `RANGEMARK=perfetto`: reading a process's own trace as it exits.
//!
//! A folder may hold earlier runs and other ranks, so only this process and its forks are read.
//!
//! The reading is done in a child process, so the program ends as it would have whatever becomes of it. Until there is
//! a child, nothing here may use the heap.
//!
//! Each module uses only those before it: `child`, `family`.
#![allow(unsafe_code)]

mod child;
mod family;

use std::ffi::{OsStr, c_int, c_void};
use std::fmt::Display;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use child::{ChildFailure, ClosedStderr};
use rangemark_format::EXTENSION;
use rangemark_format::limits::PATH_BYTES;
use rangemark_format::text::Text;
use rangemark_recorder::{self as recorder, BlockedSignals, Claim, Level, log};

use crate::model::Naming;
use crate::summary::summary_in_style;
use crate::text::Style;
use crate::trace::Trace;
use crate::{parallel, perfetto};

const SUMMARY: &str = "summary";
const PERFETTO: &str = "Perfetto file";

static ARMED_PID: AtomicU32 = AtomicU32::new(0);
static ARMED_NS: AtomicU64 = AtomicU64::new(0);

/// Has this process, and none of its forks, do at a normal exit what its settings ask for.
/// It is as safe to call as the recorder is.
pub fn arm() {
    ARMED_NS.store(recorder::boot_ns(), Relaxed);
    ARMED_PID.store(std::process::id(), Relaxed);
    recorder::offer_to_read_at_exit();
}

// Unlike `atexit`, this runs after all of the program's own handlers, whenever they were registered.
#[used]
// SAFETY: the section holds pointers to functions that take no arguments.
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = at_exit;

extern "C" fn at_exit() {
    recorder::guard(finish_on_new_thread);
}

/// The children are made by a new thread: this one has lost its thread-locals and may have a small stack.
/// That thread blocks all signals, so a broken pipe or a file size limit cannot change the exit status.
fn finish_on_new_thread() {
    extern "C" fn work(_: *mut c_void) -> *mut c_void {
        recorder::guard(finish);
        ptr::null_mut()
    }
    let modes = recorder::settings().modes;
    let is_wanted = (modes.summary || modes.perfetto) && ARMED_PID.load(Relaxed) == std::process::id();
    if !is_wanted || recorder::trace_file().is_none() {
        return;
    }
    let mut thread = std::mem::MaybeUninit::uninit();
    let blocked = BlockedSignals::new();
    // SAFETY: the place for the id is live, and `work` ignores its argument.
    let error = unsafe { libc::pthread_create(thread.as_mut_ptr(), ptr::null(), work, ptr::null_mut()) };
    drop(blocked);
    if error != 0 {
        let what = if modes.summary { SUMMARY } else { PERFETTO };
        return warn_of_no(what, &ChildFailure::Call("pthread_create", error));
    }
    // SAFETY: `pthread_create` succeeded, so it has written the id.
    let thread = unsafe { thread.assume_init() };
    // SAFETY: the thread is not detached, and is joined only here.
    unsafe { libc::pthread_join(thread, ptr::null_mut()) };
}

/// Each output has a child of its own, so that one can be had if the other is too large.
fn finish() {
    let modes = recorder::settings().modes;
    let own = own_file();
    if modes.summary && recorder::claim(Claim::Summary) {
        if let Err(failure) = child::run(&|| produce(SUMMARY, own, print_summary)) {
            warn_of_no(SUMMARY, &failure);
        }
    }
    if modes.perfetto && recorder::claim(Claim::Perfetto) {
        if let Err(failure) = child::run(&|| produce(PERFETTO, own, write_perfetto)) {
            if let ChildFailure::Ended { pid, .. } = failure {
                remove_partial_file(own, pid);
            }
            warn_of_no(PERFETTO, &failure);
        }
    }
}

/// The trace file of the calling process, or an empty path.
fn own_file() -> &'static Path {
    Path::new(OsStr::from_bytes(recorder::trace_file().unwrap_or_default()))
}

fn warn_of_no(what: &str, why: &dyn Display) {
    log::warn(format_args!("no {what}: {why}; `rangemark report` can read the trace"));
}

/// Removes what [`perfetto::write_file`] was writing when the child died.
fn remove_partial_file(own: &Path, child: c_int) {
    let mut path = Text::<PATH_BYTES>::new();
    path.push(own.as_os_str().as_bytes().strip_suffix(EXTENSION.as_bytes()).unwrap_or_default());
    path.print(format_args!("{child}.partial"));
    // SAFETY: the path ends with a NUL.
    unsafe { libc::unlink(path.as_c_str().as_ptr()) };
}

/// What a child does. `own` is its parent's file.
fn produce(what: &str, own: &Path, output: fn(&Path) -> Result<(), String>) {
    // The recorder has said so if the trace was deleted.
    if !own.try_exists().unwrap_or(true) {
        return;
    }
    if let Err(why) = output(own) {
        warn_of_no(what, &why);
    }
}

fn print_summary(own: &Path) -> Result<(), String> {
    let style = Style::stderr();
    let closed = ClosedStderr::new();
    let trace = open(own, &Naming::Folded(Vec::new()))?;
    let summary = summary_in_style(&trace, &AtomicU64::new(0), style).map_err(|error| format!("{error}"))?;
    let text = format!("\n{summary}");
    drop(closed);
    print(&text);
    Ok(())
}

fn write_perfetto(own: &Path) -> Result<(), String> {
    let closed = ClosedStderr::new();
    let path = own.with_extension("pftrace");
    if let Err(error) = perfetto::write_file(&open(own, &Naming::Exact)?, &path) {
        return Err(format!("cannot write {}: {error}", path.display()));
    }
    drop(closed);
    log::at(Level::Info, format_args!("wrote {}; open it at https://ui.perfetto.dev", path.display()));
    Ok(())
}

/// On one thread, which bounds the memory.
fn open(own: &Path, naming: &Naming) -> Result<Trace, String> {
    let files = family::files(own, ARMED_NS.load(Relaxed))
        .map_err(|error| format!("cannot read {}: {error}", own.display()))?;
    let mut paths = Vec::new();
    let mut bytes = 0;
    for file in &files {
        paths.push(file.as_path());
        bytes += file.metadata().map_or(0, |metadata| metadata.len());
    }
    child::allow_time_for(bytes);
    Trace::open_on(&paths, naming, parallel::on_this_thread).map_err(|error| format!("{error}"))
}

/// Writes to stderr, and gives up on a reader that takes nothing for a while.
fn print(text: &str) {
    const PATIENCE_MS: i32 = 2000;
    let mut rest = text.as_bytes();
    while !rest.is_empty() && log::is_stderr_unchanged() {
        let mut stderr = libc::pollfd { fd: libc::STDERR_FILENO, events: libc::POLLOUT, revents: 0 };
        // SAFETY: the pointer is to one live `pollfd`.
        if unsafe { libc::poll(&mut stderr, 1, PATIENCE_MS) } != 1 {
            return;
        }
        // A pipe that is ready takes this much without blocking.
        let length = rest.len().min(libc::PIPE_BUF);
        // SAFETY: `rest` has at least `length` bytes.
        let written = unsafe { libc::write(stderr.fd, rest.as_ptr().cast(), length) };
        let Ok(written @ 1..) = usize::try_from(written) else { return };
        rest = &rest[written..];
    }
}
