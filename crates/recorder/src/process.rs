//! What this copy of the recorder has for the whole process: its file, its clock, and whether it has had to stop.
//!
//! Threads add blocks through here. The first failure that will not pass stops recording for good: it is noted in the
//! trace and said once on stderr, and every later attempt is told which counter takes what it loses.
#![allow(unsafe_code)]

use std::fmt;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use rangemark_format::block::{self, BlockHead};
use rangemark_format::header::Anchor;
use rangemark_format::text::{Lossy, Text, prefix};
use rangemark_format::{Count, header, limits, record};

use crate::clock::TickSource;
use crate::config::settings;
use crate::file::{Claim, KeptTask, LossTally, OpenTaskTables, SharedPage, TraceFile, WriteError};
use crate::log;
use crate::name_table::Name;
use crate::sync::{OnceValue, add_within};
use crate::sys::{self, BlockedSignals};
use crate::triggers::Triggers;

/// The number of no counter.
const NOT_STOPPED: u32 = u32::MAX;
/// Bytes of a note; the rest is cut.
const MAX_NOTE_BYTES: usize = 1020;

/// Room for a note and its padding.
pub(crate) type NoteText = Text<{ MAX_NOTE_BYTES + 4 }>;

/// Makes the head and the body of a block that [`BlockHead::text`] reads.
pub(crate) fn padded_text(head: BlockHead, text: &mut NoteText) -> BlockHead {
    text.truncate(MAX_NOTE_BYTES);
    let head = BlockHead { stream: text.as_bytes().len() as u32, ..head };
    while text.as_bytes().len() % 4 != 0 {
        text.push(&[0]);
    }
    head
}

/// The folders at the start of the file's path. Both are empty until they exist.
#[derive(Clone, Copy)]
pub(crate) struct TraceFolders {
    /// Where the process's files go.
    pub own: &'static [u8],
    /// The same, or the one around it that all the job's processes share.
    pub of_job: &'static [u8],
}

pub(crate) struct ProcessState {
    pub pid: u32,
    pub is_forked: bool,
    pub clock: TickSource,
    pub file: TraceFile,
    pub folders: TraceFolders,
    pub open_tasks: OpenTaskTables,
    /// How many threads have recorded. Each has a stream of blocks, under its number.
    pub streams: AtomicU32,
    /// Bytes of the flight recorder's buffers that threads took only to be faster.
    pub optional_buffer_bytes: AtomicU64,
    /// Whether threads read their CPU clocks.
    pub reads_cpu: bool,
    pub triggers: Triggers,
    /// The page on which the folder's processes agree when the next snapshot may be.
    pub snapshot_page: OnceValue<Option<SharedPage>>,
    cpu_period: AtomicU64,
    first_anchor: Anchor,
    next_anchor_tick: AtomicU64,
    notes: AtomicU64,
    other_thread_names: AtomicU64,
    /// [`NOT_STOPPED`], or the number of the [`Count`] that takes what follows.
    stopped: AtomicU32,
}

impl ProcessState {
    pub fn new(
        file: TraceFile,
        folders: TraceFolders,
        is_forked: bool,
        clock: TickSource,
        first_anchor: Anchor,
    ) -> Self {
        Self {
            pid: sys::process_id(),
            is_forked,
            clock,
            file,
            folders,
            open_tasks: OpenTaskTables::new(),
            streams: AtomicU32::new(0),
            optional_buffer_bytes: AtomicU64::new(0),
            reads_cpu: settings().cpu,
            triggers: Triggers::new(&settings()),
            snapshot_page: OnceValue::new(None),
            cpu_period: AtomicU64::new(0),
            first_anchor,
            next_anchor_tick: AtomicU64::new(0),
            notes: AtomicU64::new(0),
            other_thread_names: AtomicU64::new(0),
            stopped: AtomicU32::new(NOT_STOPPED),
        }
    }

    pub fn is_anchor_due(&self, now: u64) -> bool {
        now >= self.next_anchor_tick.load(Relaxed)
    }

    /// Adds an anchor if one is due, and says until when a thread may record without asking again. That is also soon
    /// enough for the ticks between two records to fit in one.
    ///
    /// An anchor is due whenever the process's age has doubled, so the error of converting ticks stays a
    /// fixed small share of any duration, however suddenly the process dies.
    pub fn next_deadline(&self, now: u64) -> u64 {
        let due = self.next_anchor_tick.load(Relaxed);
        let latest = now.saturating_add(record::MAX_DELTA - 1);
        if now < due {
            return due.min(latest);
        }
        let age = now.saturating_sub(self.first_anchor.tick).max(1);
        let next = now.saturating_add(age).min(latest);
        if self.next_anchor_tick.compare_exchange(due, next, Relaxed, Relaxed).is_ok() {
            let anchor = self.clock.anchor();
            self.file.add_anchor(anchor);
            let ticks = anchor.tick.saturating_sub(self.first_anchor.tick) as f64;
            let ns = anchor.boot_ns.saturating_sub(self.first_anchor.boot_ns).max(1) as f64;
            self.cpu_period.store((ticks / ns * limits::CPU_PERIOD_NS as f64) as u64, Relaxed);
        }
        next
    }

    /// The ticks between two readings of a thread's CPU clock, at the rate that the anchors have shown.
    pub fn cpu_period(&self) -> u64 {
        self.cpu_period.load(Relaxed)
    }

    /// The ticks in so many nanoseconds, at that rate.
    pub fn ticks_in(&self, ns: u64) -> u64 {
        (ns as f64 * self.cpu_period() as f64 / limits::CPU_PERIOD_NS as f64) as u64
    }

    /// [`TraceFile::add_block`], unless recording has stopped. The error is the counter for what is lost.
    pub fn add_block(&self, head: BlockHead, body: &[u8]) -> Result<(), Count> {
        self.check_not_stopped()?;
        let signals = BlockedSignals::new();
        match self.file.add_block(head, body, &signals) {
            Ok(()) => Ok(()),
            Err(error) => Err(self.fail(error, &signals)),
        }
    }

    /// [`TraceFile::map_block`], unless recording has stopped. The error is the counter for what is lost.
    pub fn map_block(&self, kind: u16, body_size: usize) -> Result<NonNull<u8>, Count> {
        self.check_not_stopped()?;
        let signals = BlockedSignals::new();
        match self.file.map_block(kind, body_size, &signals) {
            Ok(body) => Ok(body),
            Err(error) => Err(self.fail(error, &signals)),
        }
    }

    /// Writes a name and its domain to the file, unless they are there. Threads that race write one twice, which is
    /// harmless.
    pub fn define(&self, name: &Name) -> Result<(), Count> {
        if name.id().is_some() {
            return Ok(());
        }
        // There was no memory for the name.
        if name.body.is_empty() {
            return Err(Count::LostWriteFailed);
        }
        if let Some(domain) = name.domain() {
            self.define(domain)?;
        }
        self.add_block(BlockHead { kind: name.block_kind, ..BlockHead::default() }, name.body)?;
        self.triggers.note(name);
        name.mark_written();
        Ok(())
    }

    /// Puts a task into the flight recorder's tables, or counts that they are full.
    pub fn keep_open_task(&self, task: &KeptTask) {
        // SAFETY: `map_block` gives the body of a new block of that size, aligned and mapped for good.
        if !unsafe { self.open_tasks.add(task, |size| self.map_block(block::OPEN_TASKS, size).ok()) } {
            self.file.count(Count::UnkeptTask);
        }
    }

    fn check_not_stopped(&self) -> Result<(), Count> {
        match Count::from_number(self.stopped.load(Relaxed)) {
            Some(counter) => Err(counter),
            None => Ok(()),
        }
    }

    /// Reports a failure, stops recording unless it may pass, and gives the counter for what is lost.
    #[cold]
    fn fail(&self, error: WriteError, signals: &BlockedSignals) -> Count {
        let counter = error.counter();
        if error.is_transient() {
            self.warn_once("events were lost", error, signals);
        } else if self.stopped.swap(counter as u32, Relaxed) == NOT_STOPPED {
            self.add_note(format_args!("recording stopped: {error}"));
            self.warn_once("recording stopped", error, signals);
        }
        counter
    }

    /// A process gives one warning, and about a full disk so does a whole job.
    fn warn_once(&self, outcome: &str, error: WriteError, signals: &BlockedSignals) {
        if !self.file.control.claim(Claim::Warning) {
            return;
        }
        if error.is_full_disk() {
            if let Some(LossTally { should_warn: false, .. }) = LossTally::open(self.folders.of_job, signals)
            {
                return;
            }
        }
        log::warn(format_args!("{}: {outcome}: {error}", Lossy(self.file.descriptor.path.as_bytes())));
    }

    /// Adds a sentence for the user, even after recording has stopped.
    pub fn add_note(&self, message: fmt::Arguments<'_>) {
        if add_within(&self.notes, 1, limits::NOTES.into()).is_some() {
            let mut text = NoteText::new();
            text.print(message);
            self.add_text(BlockHead { kind: block::NOTE, ..BlockHead::default() }, &mut text);
        }
    }

    /// Adds the name that one thread gives to another.
    pub fn add_thread_name(&self, tid: u32, name: &[u8]) {
        if self.check_not_stopped().is_err() {
            return;
        }
        if add_within(&self.other_thread_names, 1, limits::THREADS as u64).is_some() {
            let mut text = NoteText::new();
            text.push(prefix(name, limits::THREAD_NAME_BYTES));
            let head = BlockHead {
                kind: block::THREAD_NAME,
                tid,
                last_tick: self.clock.now(),
                ..BlockHead::default()
            };
            self.add_text(head, &mut text);
        }
    }

    fn add_text(&self, head: BlockHead, text: &mut NoteText) {
        let head = padded_text(head, text);
        let _ = self.file.add_block_past_limits(head, text.as_bytes(), &BlockedSignals::new());
    }

    /// Notes a normal exit. Nothing depends on it, and annotations go on working afterwards.
    pub fn note_exit(&self) {
        self.file.add_anchor(self.clock.anchor());
        self.file.set_state(header::STATE_EXITED);
        // A short run may not have noticed yet that its folder is gone.
        if self.check_not_stopped().is_ok() {
            let signals = BlockedSignals::new();
            if let Err(WriteError::Deleted) = self.file.fd() {
                self.fail(WriteError::Deleted, &signals);
            }
        }
    }
}
