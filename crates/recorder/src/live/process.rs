//! What this copy of the recorder has for the whole process: made at the first annotation, and anew after a fork.
#![allow(unsafe_code)]

use std::fmt;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU8, AtomicU32, AtomicU64};

use super::clock::Clock;
use super::config::{is_enabled, settings};
use super::control::{Claim, Control};
use super::file::{File, Refusal};
use super::folder::{self, Path};
use super::once::Gate;
use super::open_tasks::OpenTasks;
use super::pool::Pool;
use super::sys::{self, Shield};
use super::{identity, log, names, thread};
use crate::format::block::{self, Head};
use crate::format::header::{self, Header};
use crate::format::{Count, record};
use crate::limits;
use crate::settings::Level;
use crate::text::{Lossy, Text, prefix};

pub struct Process {
    pub pid: u32,
    pub forked: bool,
    pub clock: Clock,
    pub control: Control,
    pub file: File,
    pub pool: &'static Pool,
    pub open_tasks: OpenTasks,
    pub streams: AtomicU32,
    folder: &'static [u8],
    first_tick: u64,
    next_anchor: AtomicU64,
    notes: AtomicU32,
    foreign_thread_names: AtomicU32,
    /// 0 while blocks can be written, else one more than the [`Count`] that takes what follows.
    stopped: AtomicU8,
}

/// The page that a fork zeroes, which is how a child learns that it must start afresh.
struct Root {
    gate: Gate,
    /// Null behind an open gate means that start-up failed for good.
    process: AtomicPtr<Process>,
    /// Events dropped while there was no file to count them in.
    unrecorded: AtomicU64,
    failures: AtomicU64,
    /// Where the file's path is built and stays. The first annotation may have only a small stack.
    path: AtomicPtr<Path>,
}

static ROOT: AtomicPtr<Root> = AtomicPtr::new(null_mut());
/// Survives a fork, so that the child finds its parent's folder.
static LATEST: AtomicPtr<Process> = AtomicPtr::new(null_mut());

fn root() -> Option<&'static Root> {
    // SAFETY: null, or a mapping that is never unmapped and for which all zeros is valid.
    unsafe { ROOT.load(Acquire).as_ref() }
}

fn load(process: &AtomicPtr<Process>) -> Option<&'static Process> {
    // SAFETY: null, or a process that was complete before the release store, and is never freed.
    unsafe { process.load(Acquire).as_ref() }
}

pub(super) fn make_root() -> sys::Result<()> {
    ROOT.store(sys::allocate_wiped_on_fork(size_of::<Root>())?.cast().as_ptr(), Release);
    Ok(())
}

/// Does by hand what kernels before 4.14 do not.
///
/// # Safety
/// Only for the single thread of a child just forked.
pub(super) unsafe fn wipe_root() {
    if let Some(root) = std::ptr::NonNull::new(ROOT.load(Acquire)) {
        // SAFETY: no other thread exists, and all zeros is valid.
        unsafe { root.write_bytes(0, 1) };
    }
}

impl Process {
    /// The process, if it has started.
    pub fn current() -> Option<&'static Self> {
        load(&root()?.process)
    }

    /// The process, started now if need be.
    pub fn get() -> Option<&'static Self> {
        let root = root().filter(|_| is_enabled())?;
        // Out of descriptors: try again now and then, not for every event.
        let failures = root.failures.load(Relaxed);
        if root.gate.is_open() || failures < 16 || root.unrecorded.load(Relaxed) % 1024 == 0 {
            root.gate.pass(|| root.start());
        }
        Self::current()
    }

    /// Leaves in `path` the file's, or else the one that failed.
    fn create(path: &'static mut Path, shield: &Shield) -> sys::Result<&'static Self> {
        let (settings, parent) = (settings(), load(&LATEST));
        let origin = identity::origin().ok_or(sys::Error { call: "start-up", errno: libc::EBADF })?;
        let clock = parent
            .map_or_else(|| if settings.os_clock { Clock::Os } else { Clock::best() }, |parent| parent.clock);
        let first_anchor = clock.anchor();
        match parent {
            Some(parent) => {
                parent.file.disown();
                names::forget_ids();
                path.truncate(0);
                path.push(parent.folder);
            }
            None => folder::create(origin, path, shield)?,
        }
        let (pid, boot, host) = (sys::process_id(), identity::boot(), identity::host());
        let forked = parent.is_some() || pid != origin.pid;
        let about = Header {
            clock: clock as u32,
            process: identity::process(boot),
            boot,
            pid,
            parent_pid: std::os::unix::process::parent_id(),
            rank: identity::rank(),
            flags: if forked { header::FLAG_FORKED } else { 0 }
                | if settings.filter.is_empty() { 0 } else { header::FLAG_FILTERED },
            ring_size: settings.keep_last.unwrap_or(0) & !3,
            host: host.as_bytes(),
            program: identity::program(),
        };
        let control = Control::open(path, about.process, is_paused(), shield)?;
        let folder_length = path.as_bytes().len();
        let file = File::create(path, &about, control, settings.max_size, shield)?;
        file.add_anchor(first_anchor);
        let process = Self {
            pid,
            forked,
            clock,
            control,
            folder: &file.path.as_bytes()[..folder_length],
            file,
            pool: Pool::allocate()?,
            open_tasks: OpenTasks::new(),
            streams: AtomicU32::new(0),
            first_tick: first_anchor.tick,
            next_anchor: AtomicU64::new(0),
            notes: AtomicU32::new(0),
            foreign_thread_names: AtomicU32::new(0),
            stopped: AtomicU8::new(0),
        };
        let place = sys::allocate(size_of::<Self>())?.cast::<Self>();
        // SAFETY: fresh, aligned memory of the right size that is never unmapped.
        let process = unsafe {
            place.write(process);
            place.as_ref()
        };
        process.next_deadline(clock.now());
        if !forked && about.rank.unwrap_or(0) == 0 && control.claim(Claim::Greeting) {
            log::at(Level::Info, format_args!("recording to {}", Lossy(process.folder)));
        }
        Ok(process)
    }

    /// Adds an anchor if one is due, and says until when a thread may record without asking again.
    ///
    /// One is due whenever the process's age has doubled, so the error of converting ticks stays a
    /// fixed small share of any duration, however suddenly the process dies.
    pub fn next_deadline(&self, now: u64) -> u64 {
        let due = self.next_anchor.load(Relaxed);
        let latest = now.saturating_add(record::MAX_DELTA - 1);
        if now < due {
            return due.min(latest);
        }
        let next = now.saturating_add(now.saturating_sub(self.first_tick).max(1)).min(latest);
        if self.next_anchor.compare_exchange(due, next, Relaxed, Relaxed).is_ok() {
            self.file.add_anchor(self.clock.anchor());
        }
        next
    }

    /// Runs something that adds to the file, unless recording has stopped, and stops it if that fails.
    /// The error says how to count what is lost.
    pub fn store<T>(&self, add: impl FnOnce(&File, &Shield) -> Result<T, Refusal>) -> Result<T, Count> {
        if let Some(count) = self.stopped() {
            return Err(count);
        }
        add(&self.file, &Shield::new()).map_err(|refusal| self.stop(refusal))
    }

    /// Why nothing more can be added to the file, if that is so.
    pub fn stopped(&self) -> Option<Count> {
        Count::from_number(u32::from(self.stopped.load(Relaxed)).checked_sub(1)?)
    }

    fn stop(&self, refusal: Refusal) -> Count {
        let count = if refusal == Refusal::SizeLimit { Count::LostSizeLimit } else { Count::LostWriteFailed };
        let passing = matches!(refusal, Refusal::Failed(error) if error.is_passing());
        if !passing && self.stopped.swap(count as u8 + 1, Relaxed) != 0 {
            return count;
        }
        let mut why = Text::<200>::new();
        why.push(if passing { b"events were lost: " } else { b"recording stopped: " });
        match refusal {
            Refusal::SizeLimit => why.print(format_args!(
                "the size limit of {} bytes was reached (RANGEMARK_MAX_SIZE)",
                settings().max_size
            )),
            Refusal::DiskNearlyFull => why.push(b"the disk is nearly full"),
            Refusal::Deleted => why.push(b"the trace was deleted"),
            Refusal::Failed(error) => why.print(format_args!("{error}")),
        }
        if !passing {
            self.add_note(format_args!("{}", Lossy(why.as_bytes())));
        }
        if self.control.claim(Claim::Warning) {
            log::warn(format_args!("{}: {}", Lossy(self.file.path.as_bytes()), Lossy(why.as_bytes())));
        }
        count
    }

    fn add_note(&self, text: fmt::Arguments<'_>) {
        if self
            .notes
            .fetch_update(Relaxed, Relaxed, |notes| (notes < limits::NOTES).then_some(notes + 1))
            .is_ok()
        {
            let mut note = Text::<1024>::new();
            note.print(text);
            self.add_text(Head { kind: block::NOTE, ..Head::default() }, note);
        }
    }

    fn add_text(&self, head: Head, mut text: Text<1024>) {
        text.truncate(1020);
        let length = text.as_bytes().len();
        text.push(&[0; 3][..length.next_multiple_of(4) - length]);
        let _ = self.file.append_unchecked(
            Head { stream: length as u32, ..head },
            text.as_bytes(),
            &Shield::new(),
        );
    }
}

impl Root {
    /// False if it is worth trying again.
    fn start(&self) -> bool {
        if self.path.load(Relaxed).is_null() {
            let Ok(memory) = sys::allocate(size_of::<Path>()) else { return false };
            self.path.store(memory.cast().as_ptr(), Relaxed);
        }
        // SAFETY: memory that is never unmapped, for which all zeros is an empty path. Only the thread in
        // the gate comes here, and only while no process holds on to the path.
        let path = || unsafe { &mut *self.path.load(Relaxed) };
        match Process::create(path(), &Shield::new()) {
            Ok(process) => {
                let place = std::ptr::from_ref(process).cast_mut();
                LATEST.store(place, Release);
                self.process.store(place, Release);
                process.file.count(Count::LostWriteFailed, self.unrecorded.swap(0, Relaxed));
                true
            }
            Err(error) => {
                if self.failures.fetch_add(1, Relaxed) == 0 {
                    log::warn(format_args!("cannot record to {}: {error}", Lossy(path().as_bytes())));
                }
                !error.is_passing()
            }
        }
    }
}

/// Counts an event that was dropped because the process could not start.
pub(super) fn count_unrecorded() {
    if let Some(root) = root() {
        root.unrecorded.fetch_add(1, Relaxed);
        // Another thread may have finished start-up meanwhile.
        if let Some(process) = Process::current() {
            process.file.count(Count::LostWriteFailed, root.unrecorded.swap(0, Relaxed));
        }
    }
}

/// Notes a normal exit. Nothing depends on it, and annotations go on working afterwards.
pub(super) fn at_exit() {
    if let Some(root) = root().filter(|root| root.unrecorded.load(Relaxed) > 0) {
        root.gate.pass(|| root.start());
    }
    if let Some(process) = Process::current() {
        thread::seal();
        process.file.add_anchor(process.clock.anchor());
        process.file.set_state(header::STATE_EXITED);
        // A short run may not have noticed yet that its folder is gone.
        let _ = process.store(|file, _| match file.descriptor() {
            Err(Refusal::Deleted) => Err(Refusal::Deleted),
            _ => Ok(()),
        });
    }
}

/// Adds one to a counter in the trace.
pub fn count(what: Count) {
    if let Some(process) = Process::get() {
        process.file.count(what, 1);
    }
}

/// Puts a sentence for the user into the trace; every reader shows it.
pub fn note(text: fmt::Arguments<'_>) {
    if let Some(process) = Process::get() {
        process.add_note(text);
    }
}

/// Names a thread other than the caller's.
pub fn name_other_thread(tid: u32, name: &[u8]) {
    let Some(process) = Process::get().filter(|process| process.stopped().is_none()) else { return };
    if (process.foreign_thread_names.fetch_add(1, Relaxed) as usize) < limits::THREADS {
        let mut text = Text::new();
        text.push(prefix(name, limits::THREAD_NAME_BYTES));
        process.add_text(
            Head { kind: block::THREAD_NAME, tid, last_tick: process.clock.now(), ..Head::default() },
            text,
        );
    }
}

/// True for the first recorder in the process that asks. It starts the trace, if that is enabled.
pub fn claim(claim: Claim) -> bool {
    Process::get().is_some_and(|process| process.control.claim(claim))
}

/// Stops every recorder in the process from recording anything new. Ends are still recorded.
pub fn pause() {
    Process::get().inspect(|process| process.control.set_paused(true));
}

/// Undoes [`pause`], however often that was called.
pub fn resume() {
    Process::get().inspect(|process| process.control.set_paused(false));
}

/// Whether recording is paused. A forked child starts as its parent is.
pub fn is_paused() -> bool {
    load(&LATEST).map_or_else(|| settings().modes.paused, |process| process.control.is_paused())
}

/// The opposite of [`is_paused`], for a caller that annotates only while this is true. It starts the trace:
/// until then no resume, from outside or by another recorder, could reach this one.
pub fn is_recording() -> bool {
    Process::get();
    !is_paused()
}

/// Whether this process is a fork of the one that enabled recording.
pub fn is_forked() -> bool {
    Process::current().is_some_and(|process| process.forked)
        || identity::origin().is_some_and(|origin| origin.pid != sys::process_id())
}

/// The absolute path of this recorder's file, once there is one.
pub fn trace_file() -> Option<&'static [u8]> {
    Process::current().map(|process| process.file.path.as_bytes())
}
