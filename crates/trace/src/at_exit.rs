//! `RANGEMARK=summary` and `RANGEMARK=perfetto`: reading a process's own trace as it exits.
//!
//! A folder may hold earlier runs and other ranks, so only this process and its forks are read.
#![allow(unsafe_code)]

use std::collections::HashSet;
use std::error::Error;
use std::ffi::{OsStr, c_void};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::{fs, panic, ptr};

use rangemark_recorder::format::header::{self, Anchor, Header};
use rangemark_recorder::{self as recorder, Claim, Level, Shield, log};

use crate::order::Order;
use crate::{Trace, perfetto, summary_of};

static ARMED_PID: AtomicU32 = AtomicU32::new(0);
static ARMED_NS: AtomicU64 = AtomicU64::new(0);

/// Has this process, and none of its forks, do at a normal exit what its settings ask for.
/// It is as safe to call as the recorder is.
pub fn arm() {
    ARMED_NS.store(recorder::boot_ns(), Relaxed);
    ARMED_PID.store(std::process::id(), Relaxed);
}

// Unlike `atexit`, this runs after all of the program's own handlers, whenever they were registered.
#[used]
// SAFETY: the section holds pointers to functions that take no arguments.
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = at_exit;

/// The work has a thread of its own: this one has lost its thread-locals and may have a small stack.
/// That thread blocks all signals, so a broken pipe or a file size limit cannot change the exit status.
extern "C" fn at_exit() {
    extern "C" fn work(_: *mut c_void) -> *mut c_void {
        if let Ok(Err(error)) = panic::catch_unwind(finish) {
            log::warn(format_args!("{error}"));
        }
        ptr::null_mut()
    }
    let modes = recorder::settings().modes;
    let is_wanted = (modes.summary || modes.perfetto) && ARMED_PID.load(Relaxed) == std::process::id();
    if !is_wanted || recorder::trace_file().is_none() {
        return;
    }
    let mut thread = std::mem::MaybeUninit::uninit();
    let shield = Shield::new();
    // SAFETY: the place for the id is live, and `work` ignores its argument.
    let error = unsafe { libc::pthread_create(thread.as_mut_ptr(), ptr::null(), work, ptr::null_mut()) };
    drop(shield);
    if error != 0 {
        let error = io::Error::from_raw_os_error(error);
        return log::warn(format_args!("pthread_create: {error}; `rangemark report` can read the trace"));
    }
    // SAFETY: the thread was created, and is joined once.
    unsafe { libc::pthread_join(thread.assume_init(), ptr::null_mut()) };
}

fn finish() -> Result<(), Box<dyn Error>> {
    let modes = recorder::settings().modes;
    let summarise = modes.summary && recorder::claim(Claim::Summary);
    let export = modes.perfetto && recorder::claim(Claim::Perfetto);
    let own = Path::new(OsStr::from_bytes(recorder::trace_file().unwrap_or_default()));
    // The recorder has said so if the trace was deleted.
    let Some(myself) = Writer::of(own).filter(|_| summarise || export) else { return Ok(()) };
    let trace = Trace::open(&family(&myself)?)?;
    if summarise {
        print(&format!("\n{}", summary_of(&trace, &AtomicU64::new(0))?));
    }
    if export {
        let path = own.with_extension("pftrace");
        perfetto::write_file(&trace, &path)
            .map_err(|error| format!("cannot write {}: {error}", path.display()))?;
        log::at(Level::Info, format_args!("wrote {}; open it at https://ui.perfetto.dev", path.display()));
    }
    Ok(())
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
    fn of(path: &Path) -> Option<Self> {
        let mut page = [0; header::SIZE];
        fs::File::open(path).ok()?.read_exact(&mut page).ok()?;
        let about = Header::decode(&page).ok()?;
        Some(Self {
            path: path.into(),
            process: about.process,
            boot: about.boot,
            pid: about.pid,
            forked_from: (about.flags & header::FLAG_FORKED != 0).then_some(about.parent_pid),
            began_ns: Anchor::decode(&page[header::ANCHORS..])?.boot_ns,
        })
    }
}

/// The files of this process and of those forked from it, directly or not.
fn family(myself: &Writer) -> io::Result<Vec<PathBuf>> {
    let entries = fs::read_dir(myself.path.parent().unwrap_or(&myself.path))?.flatten();
    let files =
        entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file())).map(|entry| entry.path());
    let traces = files.filter(|path| path.extension() == myself.path.extension());
    let mut writers: Vec<_> = traces.filter_map(|path| Writer::of(&path)).collect();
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
