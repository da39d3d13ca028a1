//! What this copy of the recorder has for the whole process. [`start`] makes it.

use std::fmt;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};

use super::clock::Clock;
use super::config::settings;
use super::control::Claim;
use super::file::{File, Refusal};
use super::folder::Folders;
use super::open_tasks::OpenTasks;
use super::pool::Pool;
use super::sys::{self, BlockedSignals};
use super::tally::Tally;
use super::{identity, log, start, thread};
use crate::format::block::{self, Head};
use crate::format::{Count, header, record};
use crate::limits;
use crate::text::{Lossy, Text, prefix};

pub struct Process {
    pub pid: u32,
    pub forked: bool,
    pub clock: Clock,
    pub file: File,
    pub folders: Folders,
    pub pool: &'static Pool,
    pub open_tasks: OpenTasks,
    pub streams: AtomicU32,
    /// Bytes of the flight recorder's buffers that threads took only to be faster.
    pub spent_on_buffers: AtomicU64,
    first_tick: u64,
    next_anchor: AtomicU64,
    notes: AtomicU32,
    foreign_thread_names: AtomicU32,
    /// 0 while blocks can be written, else one more than the [`Count`] that takes what follows.
    stopped: AtomicU8,
}

impl Process {
    pub fn new(
        file: File,
        folders: Folders,
        pool: &'static Pool,
        forked: bool,
        clock: Clock,
        first_tick: u64,
    ) -> Self {
        Self {
            pid: sys::process_id(),
            forked,
            clock,
            file,
            folders,
            pool,
            open_tasks: OpenTasks::new(),
            streams: AtomicU32::new(0),
            spent_on_buffers: AtomicU64::new(0),
            first_tick,
            next_anchor: AtomicU64::new(0),
            notes: AtomicU32::new(0),
            foreign_thread_names: AtomicU32::new(0),
            stopped: AtomicU8::new(0),
        }
    }

    /// The process, if it has started.
    pub fn current() -> Option<&'static Self> {
        start::current()
    }

    /// The process, started now if need be.
    pub fn get() -> Option<&'static Self> {
        start::start();
        start::current()
    }

    pub fn is_anchor_due(&self, now: u64) -> bool {
        now >= self.next_anchor.load(Relaxed)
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
    pub fn store<T>(
        &self,
        add: impl FnOnce(&File, &BlockedSignals) -> Result<T, Refusal>,
    ) -> Result<T, Count> {
        if let Some(count) = self.stopped() {
            return Err(count);
        }
        add(&self.file, &BlockedSignals::new()).map_err(|refusal| self.stop(refusal))
    }

    /// Why nothing more can be added to the file, if that is so.
    pub fn stopped(&self) -> Option<Count> {
        Count::from_number(u32::from(self.stopped.load(Relaxed)).checked_sub(1)?)
    }

    fn stop(&self, refusal: Refusal) -> Count {
        let is_limit = matches!(refusal, Refusal::SizeLimit(_));
        let count = if is_limit { Count::LostSizeLimit } else { Count::LostWriteFailed };
        let passing = refusal.is_passing();
        if !passing {
            if self.stopped.swap(count as u8 + 1, Relaxed) != 0 {
                return count;
            }
            self.add_note(format_args!("recording stopped: {refusal}"));
        }
        let is_news = || {
            !refusal.is_about_disk()
                || Tally::open(self.folders.of_job, &BlockedSignals::new())
                    .is_none_or(|tally| tally.should_warn)
        };
        if self.file.control.claim(Claim::Warning) && is_news() {
            let what = if passing { "events were lost" } else { "recording stopped" };
            log::warn(format_args!("{}: {what}: {refusal}", Lossy(self.file.descriptor.path.as_bytes())));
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
            &BlockedSignals::new(),
        );
    }
}

/// Notes a normal exit. Nothing depends on it, and annotations go on working afterwards.
pub(super) fn at_exit() {
    start::try_once_more();
    if let Some(process) = Process::current() {
        thread::seal();
        process.file.add_anchor(process.clock.anchor());
        process.file.set_state(header::STATE_EXITED);
        // A short run may not have noticed yet that its folder is gone.
        let _ = process.store(|file, _| match file.fd() {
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
    Process::get().is_some_and(|process| process.file.control.claim(claim))
}

/// Stops every recorder in the process from recording anything new. Ends are still recorded.
pub fn pause() {
    Process::get().inspect(|process| process.file.control.set_paused(true));
}

/// Undoes [`pause`], however often that was called.
pub fn resume() {
    Process::get().inspect(|process| process.file.control.set_paused(false));
}

/// Whether recording is paused. A forked child starts as its parent is.
pub fn is_paused() -> bool {
    start::latest().map_or_else(|| settings().modes.paused, |process| process.file.control.is_paused())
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

/// The absolute path of this recorder's file, once there is one. A guest in another's file has none.
pub fn trace_file() -> Option<&'static [u8]> {
    Process::current()
        .filter(|process| !process.file.is_guest())
        .map(|process| process.file.descriptor.path.as_bytes())
}
