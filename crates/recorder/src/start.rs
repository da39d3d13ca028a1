//! Starting to record: at a process's first annotation, and anew after a fork.
//!
//! A process creates a file of its own if it can. If it may not, as after `setuid` or `chroot`, it joins one that it
//! inherited. Failing that, it counts its events in its parent's header, or else in the job's tally. One that is only
//! out of descriptors counts them in memory, and tries again.
//!
//! All that says how far start-up has got lies in a page that a fork zeroes. That is how a child learns that it must
//! start afresh, even if it was made by a raw `clone`. What it needs of its parent it finds through [`LATEST_PROCESS`],
//! which a fork keeps.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use rangemark_format::Count;
use rangemark_format::header::{self, Header};
use rangemark_format::text::{Lossy, number};

use crate::bytes::{before_first, split_once};
use crate::clock::TickSource;
use crate::config::{is_enabled, settings};
use crate::file::{Claim, ControlPage, Descriptor, LossTally, TraceFile, WriteError};
use crate::folder::{self, PathText};
use crate::identity::{self, OriginalProcess};
use crate::process::{ProcessState, TraceFolders};
use crate::settings::Level;
use crate::sync::{AtomicRef, OnceFlag};
use crate::sys::{self, BlockedSignals, Fd, FileId, Mapping, OsError, OsErrorKind, OsResult};
use crate::thread::ThreadPool;
use crate::{disk, log, name_table, pause_word};

/// Names a file that a launcher has opened for guests: `DESCRIPTOR:DEVICE:INODE`.
pub const GUEST_FILE_VARIABLE: &CStr = c"RANGEMARK_GUEST_FILE";

/// After this many failures, start-up is tried again only once in [`EVENTS_PER_RETRY`] events.
const MAX_EAGER_ATTEMPTS: u64 = 16;
const EVENTS_PER_RETRY: u64 = 1024;

/// All zeros is a process that has not tried to start.
struct StartUp {
    /// It is done when start-up has succeeded or has failed for good.
    once: OnceFlag,
    process: AtomicRef<ProcessState>,
    /// It is set before `process`.
    threads: AtomicRef<ThreadPool>,
    failures: AtomicU64,
    /// Events that were dropped while there was nowhere to count them.
    uncounted: AtomicU64,
    /// Where they are counted, in some mapped file.
    counter: AtomicRef<AtomicU64>,
    /// Where the file's path is built and stays, since the first annotation may have only a small stack. After a
    /// failure it is the path that failed.
    path: AtomicRef<PathText>,
    /// How much of the path each of the [`TraceFolders`] is.
    own_folder_length: AtomicUsize,
    job_folder_length: AtomicUsize,
}

static START_UP: AtomicRef<StartUp> = AtomicRef::new();
/// This process, or else the nearest of those that it was forked from that had started.
static LATEST_PROCESS: AtomicRef<ProcessState> = AtomicRef::new();
static CAN_READ_AT_EXIT: AtomicBool = AtomicBool::new(false);

/// Must come before anything can start.
pub(crate) fn prepare() -> OsResult<()> {
    let page = Mapping::zeroed_in_children(size_of::<StartUp>())?;
    // SAFETY: the mapping is aligned, and all zeros is valid.
    unsafe { START_UP.replace_with_mapping(null_mut(), page) };
    Ok(())
}

/// Zeroes the page by hand, for systems that do not.
///
/// # Safety
/// The caller must be the only thread of a child that was just forked.
pub(crate) unsafe fn reset_in_child() {
    let start_up = START_UP.as_ptr();
    if !start_up.is_null() {
        // SAFETY: no other thread exists that could be using it, and all zeros is valid.
        unsafe { start_up.write_bytes(0, 1) };
    }
}

/// Has `read` called at a normal exit, after the program's own handlers. When this copy starts it takes that job from
/// older copies in the process, which could not read its file.
pub fn read_at_exit(read: extern "C" fn()) {
    sys::after_exit_handlers(read);
    CAN_READ_AT_EXIT.store(true, Relaxed);
}

/// The process, if it has started.
pub(crate) fn current_process() -> Option<&'static ProcessState> {
    START_UP.get()?.process.get()
}

/// The pool of the process's threads, if it has started.
pub(crate) fn thread_pool() -> Option<&'static ThreadPool> {
    START_UP.get()?.threads.get()
}

/// The process, which is started now if recording is enabled and it has not failed for good.
pub(crate) fn start_process() -> Option<&'static ProcessState> {
    let start_up = START_UP.get()?;
    let is_due = start_up.failures.load(Relaxed) < MAX_EAGER_ATTEMPTS
        || start_up.uncounted.load(Relaxed) % EVENTS_PER_RETRY == 0;
    if is_enabled() && is_due && !start_up.once.is_done() {
        start_up.attempt();
    }
    start_up.process.get()
}

/// At exit, tries once more if events are waiting to be counted.
pub(crate) fn start_if_events_are_uncounted() {
    match START_UP.get() {
        Some(start_up) if start_up.uncounted.load(Relaxed) > 0 => start_up.attempt(),
        _ => {}
    }
}

/// Counts an event that was dropped because the process could not start.
pub(crate) fn count_event_without_process() {
    if let Some(start_up) = START_UP.get() {
        start_up.uncounted.fetch_add(1, Relaxed);
        start_up.flush_uncounted();
    }
}

/// Whether recording is paused. A forked child starts as its parent is.
pub fn is_paused() -> bool {
    match LATEST_PROCESS.get() {
        Some(process) => process.file.control.is_paused(),
        None => settings().modes.paused,
    }
}

impl StartUp {
    #[cold]
    fn attempt(&self) {
        let Some(once) = self.once.begin() else { return };
        match self.create_process(&once.signals) {
            Ok(process) => {
                LATEST_PROCESS.set(process);
                pause_word::follow(process.file.control.state());
                self.process.set(process);
                self.count_in(process.file.counter(Count::LostWriteFailed));
                once.complete();
            }
            Err(error) if error.is_transient() => self.note_failure(error, true),
            Err(error) => {
                let is_news = self.count_elsewhere(&once.signals);
                self.note_failure(error, is_news);
                once.complete();
            }
        }
    }

    /// Only the first failure gets a warning.
    fn note_failure(&self, error: WriteError, is_news: bool) {
        if self.failures.fetch_add(1, Relaxed) == 0 && is_news {
            let path = match self.path.get() {
                Some(path) => path.as_bytes(),
                None => b"a trace",
            };
            log::warn(format_args!("cannot record to {}: {error}", Lossy(path)));
        }
    }

    fn folders(&self) -> TraceFolders {
        let Some(path) = self.path.get() else { return TraceFolders { own: b"", of_job: b"" } };
        let start = |length: &AtomicUsize| path.as_bytes().get(..length.load(Relaxed)).unwrap_or(b"");
        TraceFolders { own: start(&self.own_folder_length), of_job: start(&self.job_folder_length) }
    }

    /// Finds a counter for a process that will have no file. False if another process that shares it has warned
    /// already.
    fn count_elsewhere(&self, signals: &BlockedSignals) -> bool {
        let job_folder = self.folders().of_job;
        let tally = if job_folder.is_empty() { None } else { LossTally::open(job_folder, signals) };
        let parent = LATEST_PROCESS.get();
        if let Some(parent) = parent {
            self.count_in(parent.file.counter(Count::LostNoFile));
        } else if let Some(LossTally { events: Some(counter), .. }) = tally {
            self.count_in(counter);
        }
        match (tally, parent) {
            (Some(tally), _) => tally.should_warn,
            (None, Some(parent)) => parent.file.control.claim(Claim::ChildWarning),
            (None, None) => true,
        }
    }

    fn count_in(&self, counter: &'static AtomicU64) {
        self.counter.set(counter);
        self.flush_uncounted();
    }

    fn flush_uncounted(&self) {
        if let Some(counter) = self.counter.get() {
            counter.fetch_add(self.uncounted.swap(0, Relaxed), Relaxed);
        }
    }

    fn create_process(&self, signals: &BlockedSignals) -> Result<&'static ProcessState, WriteError> {
        if self.path.get().is_none() {
            let memory = Mapping::zeroed(size_of::<PathText>())?;
            // SAFETY: the mapping is aligned, and all zeros is an empty path.
            unsafe { self.path.replace_with_mapping(null_mut(), memory) };
        }
        let Some(original) = identity::original_process() else {
            // This thread is in the middle of finding that out. The error is one that is tried again.
            return Err(WriteError::Os(OsError::new("start-up", OsErrorKind::BadDescriptor)));
        };
        let parent = LATEST_PROCESS.get();
        let clock = TickSource::chosen();
        let first_anchor = clock.anchor();
        let is_forked = parent.is_some() || sys::process_id() != original.pid;
        let host = sys::host_name();
        let header = describe_process(clock, is_forked, host.as_bytes());

        let file = match self.create_file(&header, original, signals) {
            Ok(file) => file,
            Err(error) if error.is_transient() || error.is_full_disk() => return Err(error),
            Err(error) => self.join_inherited_file(&header, signals).ok_or(error)?,
        };
        if let Some(parent) = parent {
            name_table::forget_ids();
            if !file.is_guest() {
                parent.file.descriptor.close();
            }
        }
        file.add_anchor(first_anchor);
        self.threads.set(ThreadPool::create()?);
        let place = Mapping::zeroed(size_of::<ProcessState>())?.leak().cast();
        let process = ProcessState::new(file, self.folders(), is_forked, clock, first_anchor);
        // SAFETY: the mapping is aligned and large enough, and nobody else knows of it.
        unsafe { place.write(process) };
        // SAFETY: it has just been written, and is never unmapped.
        let process: &ProcessState = unsafe { place.as_ref() };
        // Two anchors give a first rate, in case the process dies at once.
        process.next_deadline(clock.now());
        announce(process, header.rank);
        Ok(process)
    }

    fn create_file(
        &self,
        header: &Header<'_>,
        original: &OriginalProcess,
        signals: &BlockedSignals,
    ) -> Result<TraceFile, WriteError> {
        // SAFETY: the path is mapped for good. Only the thread that runs start-up comes here, and no process that
        // refers to the path has been published.
        let path = unsafe { &mut *self.path.as_ptr() };
        let job_folder_length = match LATEST_PROCESS.get() {
            Some(parent) if !parent.folders.own.is_empty() => {
                path.truncate(0);
                path.push(parent.folders.own);
                parent.folders.of_job.len()
            }
            _ => folder::create(original, path, signals)?,
        };
        self.own_folder_length.store(path.as_bytes().len(), Relaxed);
        self.job_folder_length.store(job_folder_length, Relaxed);
        if !disk::has_room_in(path.as_c_str()) {
            return Err(WriteError::DiskNearlyFull);
        }
        let control = ControlPage::open(path, header.process, is_paused(), signals)?;
        Ok(TraceFile::create(path, header, control, settings().max_size, signals)?)
    }

    /// Becomes a guest in the parent's file, or else in the launcher's.
    fn join_inherited_file(&self, header: &Header<'_>, signals: &BlockedSignals) -> Option<TraceFile> {
        let descriptor = match LATEST_PROCESS.get() {
            Some(parent) => parent.file.descriptor.for_child(),
            None => launchers_file(self.path.get()?)?,
        };
        TraceFile::join(descriptor, header, is_paused(), settings().max_size, signals).ok()
    }
}

fn describe_process(clock: TickSource, is_forked: bool, host: &[u8]) -> Header<'_> {
    let settings = settings();
    let mut flags = 0;
    if is_forked {
        flags |= header::FLAG_FORKED;
    }
    if !settings.filter.is_empty() {
        flags |= header::FLAG_FILTERED;
    }
    let boot = identity::boot_key();
    Header {
        is_format_1: false,
        clock: clock as u32,
        process: identity::process_key(boot),
        boot,
        pid: sys::process_id(),
        parent_pid: sys::parent_process_id(),
        rank: identity::rank(),
        flags,
        ring_size: settings.keep_last.unwrap_or(0),
        host,
        program: sys::program_name(),
    }
}

/// The file that the launcher left open. Its own path is not known and would be of no use, so messages show `path`.
fn launchers_file(path: &'static PathText) -> Option<Descriptor> {
    let (fd, rest) = split_once(sys::env(GUEST_FILE_VARIABLE)?, b':')?;
    let (device, rest) = split_once(rest, b':')?;
    let id = FileId { device: number(device)?, inode: number(before_first(rest, b':'))? };
    let Ok(fd) = i32::try_from(number(fd)?) else { return None };
    Some(Descriptor::new(Fd(fd), path, id))
}

/// Tells the process's other recorders, and the user, that this one has started.
fn announce(process: &ProcessState, rank: Option<u32>) {
    let control = process.file.control;
    if CAN_READ_AT_EXIT.load(Relaxed) {
        control.claim(Claim::SummaryOfFormat1);
        control.claim(Claim::PerfettoOfFormat1);
    }
    let is_first_of_job = !process.is_forked && !process.file.is_guest() && rank.unwrap_or(0) == 0;
    if is_first_of_job && control.claim(Claim::Greeting) {
        log::at(Level::Info, format_args!("recording to {}", Lossy(process.folders.own)));
        if !settings().snapshot.is_empty() && settings().keep_last.is_none() {
            log::warn(format_args!("RANGEMARK_SNAPSHOT has no effect without RANGEMARK_KEEP_LAST"));
        }
    }
}
