//! `RANGEMARK=summary` and `RANGEMARK=perfetto`: reading a process's own trace as it exits.
//!
//! A folder may hold earlier runs and other ranks, so only this process and its forks are read.
//!
//! The reading is done in a child process, so the program ends as it would have whatever becomes of it. Until there is
//! a child, nothing here may use the heap.
#![allow(unsafe_code)]

use std::collections::HashSet;
use std::error::Error;
use std::ffi::{OsStr, c_int, c_void};
use std::fmt::Display;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::{fs, ptr};

use rangemark_recorder::format::EXTENSION;
use rangemark_recorder::format::header::{self, Anchor, Header};
use rangemark_recorder::limits::PATH_BYTES;
use rangemark_recorder::text::Text;
use rangemark_recorder::{self as recorder, BlockedSignals, Claim, Level, log};

use crate::child::{self, Failure};
use crate::order::Order;
use crate::summary::summary_in_style;
use crate::text::Style;
use crate::{Naming, Trace, perfetto};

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
    let shield = BlockedSignals::new();
    // SAFETY: the place for the id is live, and `work` ignores its argument.
    let error = unsafe { libc::pthread_create(thread.as_mut_ptr(), ptr::null(), work, ptr::null_mut()) };
    drop(shield);
    if error != 0 {
        let what = if modes.summary { SUMMARY } else { PERFETTO };
        return warn_of_no(what, &Failure::Call("pthread_create", error));
    }
    // SAFETY: the thread was created, and is joined once.
    unsafe { libc::pthread_join(thread.assume_init(), ptr::null_mut()) };
}

/// Each output has a child of its own, so that one can be had if the other is too large.
fn finish() {
    let (modes, own) = (recorder::settings().modes, own_file());
    if modes.summary && recorder::claim(Claim::Summary) {
        if let Err(failure) = child::run(&|| produce(SUMMARY, own, print_summary)) {
            warn_of_no(SUMMARY, &failure);
        }
    }
    if modes.perfetto && recorder::claim(Claim::Perfetto) {
        if let Err(failure) = child::run(&|| produce(PERFETTO, own, write_perfetto)) {
            if let Failure::Ended { pid, .. } = failure {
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

type Outcome = Result<(), Box<dyn Error>>;

/// What a child does. `own` is its parent's file.
fn produce(what: &str, own: &Path, output: fn(&Path) -> Outcome) {
    // The recorder has said so if the trace was deleted.
    if own.try_exists().unwrap_or(true) {
        output(own).unwrap_or_else(|error| warn_of_no(what, &error));
    }
}

fn print_summary(own: &Path) -> Outcome {
    let style = Style::stderr();
    let text = child::without_stderr(|| -> Result<_, Box<dyn Error>> {
        let trace = open(own, &Naming::Folded(Vec::new()))?;
        Ok(format!("\n{}", summary_in_style(&trace, &AtomicU64::new(0), style)?))
    })?;
    print(&text);
    Ok(())
}

fn write_perfetto(own: &Path) -> Outcome {
    let path = child::without_stderr(|| -> Result<_, Box<dyn Error>> {
        let path = own.with_extension("pftrace");
        perfetto::write_file(&open(own, &Naming::Exact)?, &path)
            .map_err(|error| format!("cannot write {}: {error}", path.display()))?;
        Ok(path)
    })?;
    log::at(Level::Info, format_args!("wrote {}; open it at https://ui.perfetto.dev", path.display()));
    Ok(())
}

fn open(own: &Path, naming: &Naming) -> Result<Trace, Box<dyn Error>> {
    let paths = family(own).map_err(|error| format!("cannot read {}: {error}", own.display()))?;
    child::allow_time_for(paths.iter().flat_map(fs::metadata).map(|file| file.len()).sum());
    Ok(Trace::open_with(&paths, naming)?)
}

/// Who wrote a file.
struct Writer {
    path: PathBuf,
    process: u64,
    boot: u64,
    pid: u32,
    forked_from: Option<u32>,
    began_ns: u64,
}

impl Writer {
    /// `None` if the file is gone, is another user's, or is not a trace.
    fn of(path: &Path) -> io::Result<Option<Self>> {
        use io::ErrorKind::{NotFound, PermissionDenied, UnexpectedEof};
        let mut page = [0; header::SIZE];
        if let Err(error) = fs::File::open(path).and_then(|mut file| file.read_exact(&mut page)) {
            let is_not_ours = matches!(error.kind(), NotFound | PermissionDenied | UnexpectedEof);
            return if is_not_ours { Ok(None) } else { Err(error) };
        }
        let (Ok(about), Some(anchor)) = (Header::decode(&page), Anchor::decode(&page[header::ANCHORS..]))
        else {
            return Ok(None);
        };
        Ok(Some(Self {
            path: path.into(),
            process: about.process,
            boot: about.boot,
            pid: about.pid,
            forked_from: (about.flags & header::FLAG_FORKED != 0).then_some(about.parent_pid),
            began_ns: anchor.boot_ns,
        }))
    }
}

/// The files of the process that wrote `own`, and of those forked from it, directly or not.
fn family(own: &Path) -> io::Result<Vec<PathBuf>> {
    let myself = Writer::of(own)?.ok_or(io::ErrorKind::InvalidData)?;
    let mut writers = Vec::new();
    for entry in fs::read_dir(own.parent().unwrap_or(own))? {
        let entry = entry?;
        let path = entry.path();
        if path.extension() == own.extension() && entry.file_type().is_ok_and(|kind| kind.is_file()) {
            writers.extend(Writer::of(&path)?);
        }
    }
    // Parents come first. A fork's clock is ours, and its pid may be that of an earlier run's.
    writers.order_by_key(|writer| writer.began_ns);
    let mut pids = HashSet::from([myself.pid]);
    writers.retain(|writer| {
        let is_new = writer.boot == myself.boot && writer.began_ns >= ARMED_NS.load(Relaxed);
        let is_fork = is_new && writer.forked_from.is_some_and(|parent| pids.contains(&parent));
        pids.extend(is_fork.then_some(writer.pid));
        is_fork || writer.process == myself.process
    });
    Ok(writers.into_iter().map(|writer| writer.path).collect())
}

/// Writes to stderr, and gives up on a reader that takes nothing for a while.
fn print(text: &str) {
    const PATIENCE_MS: i32 = 2000;
    let mut rest = text.as_bytes();
    while !rest.is_empty() && log::is_stderr_unchanged() {
        let mut stderr = libc::pollfd { fd: libc::STDERR_FILENO, events: libc::POLLOUT, revents: 0 };
        // SAFETY: one live `pollfd`, and no more bytes than `rest` has. A ready pipe takes `PIPE_BUF` at once.
        let written = unsafe {
            match libc::poll(&mut stderr, 1, PATIENCE_MS) {
                1 => libc::write(stderr.fd, rest.as_ptr().cast(), rest.len().min(libc::PIPE_BUF)),
                _ => 0,
            }
        };
        let Ok(written @ 1..) = usize::try_from(written) else { return };
        rest = &rest[written..];
    }
}
