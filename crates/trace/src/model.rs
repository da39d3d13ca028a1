//! What a trace is made of: processes, threads, names and events.

use std::path::PathBuf;
use std::sync::Arc;

use rangemark_format::device::{DeviceCopy, Launch};
use rangemark_format::{Kind, Source};

/// An index into [`Trace::names`](crate::Trace::names). Equal source, domain, text and site give an equal id.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NameId(pub u32);

/// An index into [`Trace::threads`](crate::Trace::threads).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ThreadId(pub u32);

/// The name of an event, or the text of an argument's key, a device or a queue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name {
    /// The text, with `\xNN` for bytes that are not UTF-8. A kernel's is demangled.
    pub text: String,
    /// What was recorded, if `text` is its demangled form.
    pub mangled: Option<String>,
    /// The domain; empty for what is not an event's name.
    pub domain: String,
    /// The interface that it came through.
    pub source: Source,
    /// Where the annotation stands, if a macro made it.
    pub site: Option<Site>,
}

/// A place in the source. A part that is not known is empty or 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Site {
    /// The module's path.
    pub module: String,
    pub file: String,
    pub line: u32,
    /// Whether the name is that of the function there, and not one that the programmer chose.
    pub is_function: bool,
}

impl Site {
    /// The module's path, if known.
    pub fn module(&self) -> Option<&str> {
        if self.module.is_empty() { None } else { Some(&self.module) }
    }

    /// The file, if known.
    pub fn file(&self) -> Option<&str> {
        if self.file.is_empty() { None } else { Some(&self.file) }
    }

    /// The line, if known.
    pub fn line(&self) -> Option<u32> {
        if self.line == 0 { None } else { Some(self.line) }
    }
}

impl std::fmt::Display for Site {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { module, file, line, .. } = self;
        match (module.is_empty(), file.is_empty(), line) {
            (_, true, _) => out.write_str(module),
            (true, false, 0) => out.write_str(file),
            (true, false, _) => write!(out, "{file}:{line}"),
            (false, false, 0) => write!(out, "{module} ({file})"),
            (false, false, _) => write!(out, "{module} ({file}:{line})"),
        }
    }
}

/// How a process stands, as far as its files tell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ending {
    Running,
    /// It ran its exit handlers.
    Exited,
    /// It was killed, crashed, or called `exec` or `_exit`, as healthy forked workers do.
    #[default]
    CutShort,
    /// The trace is a snapshot, and it had not exited when that was taken.
    Copied,
    /// It is alive or was cut short, and only its own host could tell which.
    Unknown {
        /// Whether it has recorded in the last minutes.
        is_recent: bool,
    },
}

impl Ending {
    /// Whether more events are to be expected.
    pub fn may_be_running(self) -> bool {
        matches!(self, Self::Running | Self::Unknown { is_recent: true })
    }

    /// Whether it may have gone on after the last of its events that are here.
    pub fn may_go_on(self) -> bool {
        self == Self::Copied || self.may_be_running()
    }
}

/// What becomes of the names as a trace is opened. A program may have one for each request.
#[derive(Clone, Debug, Default)]
pub enum Naming {
    /// Each is in [`Trace::names`](crate::Trace::names).
    #[default]
    Exact,
    /// Very many that differ only in their numbers become one, except those that one of these globs singles out.
    Folded(Vec<String>),
    /// One that travelled in its record may be in [`Details::name`] instead. The event's name is then its scope: the
    /// domain's own name, or an empty one at its site.
    InDetails,
}

/// A process, whatever the number of recorders in it.
#[derive(Clone, Debug, Default)]
pub struct Process {
    pub host: String,
    /// The program's file name.
    pub program: String,
    /// The kernel's id, which other processes in the trace may have too.
    pub pid: u32,
    pub parent_pid: u32,
    /// Its rank in the job.
    pub rank: Option<u32>,
    /// Whether it is a fork of a traced process.
    pub forked: bool,
    /// Whether all of it was converted from another tool's output.
    pub imported: bool,
    pub ending: Ending,
    /// Whether anything was left out because it was paused.
    pub was_paused: bool,
    /// Whether it stopped recording, at the size limit or at a failed write.
    pub has_stopped: bool,
    /// Whether a flight recorder has dropped its old events.
    pub has_wrapped: bool,
    /// Whether it ran with a filter.
    pub was_filtered: bool,
    /// When it began to record, before `shift_ns`.
    pub first_ns: u64,
    /// The last moment that it is known to have lived, before `shift_ns`.
    pub last_ns: u64,
    /// Added to the times of its events. It starts as 0, and is there to be set.
    pub shift_ns: i64,
    pub files: Vec<PathBuf>,
    /// Where its control page is, through which it can be paused while it runs.
    pub control_file: PathBuf,
    pub control_offset: u64,
}

impl Process {
    /// `first_ns`, on the clock of its events.
    #[inline]
    pub fn shifted_first_ns(&self) -> u64 {
        self.first_ns.saturating_add_signed(self.shift_ns)
    }

    /// The same for `last_ns`.
    #[inline]
    pub fn shifted_last_ns(&self) -> u64 {
        self.last_ns.saturating_add_signed(self.shift_ns)
    }
}

/// A thread. Two threads that had the same id one after the other are two of these.
#[derive(Clone, Debug)]
pub struct Thread {
    /// An index into [`Trace::processes`](crate::Trace::processes).
    pub process: usize,
    /// The kernel's id.
    pub tid: u32,
    /// The last name that the program gave it, or else the kernel's.
    pub name: String,
    /// When its oldest record in the trace was made, before its process's `shift_ns`.
    pub first_ns: u64,
    /// Whether it ended before its process did.
    pub ended: bool,
}

/// The value of an argument or a counter.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Int(i64),
    /// An integer too large for [`Value::Int`].
    Uint(u64),
    /// A float, which may be NaN or infinite.
    Float(f64),
    Bool(bool),
    /// Text, with `\xNN` for bytes that are not UTF-8.
    Text(Box<str>),
}

impl Value {
    /// An integer is an [`Int`](Self::Int) whenever it fits, so that equal numbers are equal values.
    pub fn unsigned(number: u64) -> Self {
        if number <= i64::MAX as u64 { Self::Int(number as i64) } else { Self::Uint(number) }
    }

    /// The number, if it is one.
    pub fn as_f64(&self) -> Option<f64> {
        match *self {
            Self::Int(number) => Some(number as f64),
            Self::Uint(number) => Some(number as f64),
            Self::Float(number) => Some(number),
            Self::Bool(_) | Self::Text(_) => None,
        }
    }

    /// The number, if it is an integer that is not negative.
    pub fn as_u64(&self) -> Option<u64> {
        match *self {
            Self::Int(number) => number.try_into().ok(),
            Self::Uint(number) => Some(number),
            _ => None,
        }
    }
}

impl std::fmt::Display for Value {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Int(number) => number.fmt(out),
            Self::Uint(number) => number.fmt(out),
            Self::Float(number) => number.fmt(out),
            Self::Bool(truth) => truth.fmt(out),
            Self::Text(text) => text.fmt(out),
        }
    }
}

/// The range or task on whose behalf an event ran.
#[derive(Clone, Debug, PartialEq)]
pub struct Cause {
    pub id: u64,
    /// When the link to it was taken.
    pub taken_ns: u64,
    /// The thread and the start of the selected range or poll in which that was done.
    pub seen_at: Option<(ThreadId, u64)>,
    /// The names of it and of the ranges around it, outermost first. Only the outermost 64 are kept.
    pub path: Arc<[NameId]>,
    /// The event was not handed over, but called or awaited. A call tree leaves it where it ran.
    pub is_nested: bool,
}

/// What pairs a task or launch with itself in the other parts of a followed trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PartKey {
    pub key: [u64; 2],
    /// Its begin was in an earlier part, so its kind, name, thread and start are not true. If its kind is a mark, it has
    /// been cancelled.
    pub began_earlier: bool,
}

/// What only some events have.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Details {
    /// Arguments and metadata. Each key is there once, with its last value. `launch`, `copy`, `stream` and `result` are
    /// repeated here, for exports to show.
    pub args: Vec<(NameId, Value)>,
    /// See [`Naming::InDetails`].
    pub name: Option<Box<str>>,
    /// A counter's value.
    pub value: Option<Value>,
    /// The label of the [device](crate::Trace::device) that did the work.
    pub device: Option<NameId>,
    /// The label of the [queue](crate::Trace::queue) that it ran on.
    pub queue: Option<NameId>,
    /// The runtime's id of the stream to which the program submitted the work.
    pub stream: Option<u64>,
    /// For a kernel, what is known of its launch.
    pub launch: Option<Box<Launch>>,
    /// For a copy, what is known of it.
    pub copy: Option<Box<DeviceCopy>>,
    /// For a call to a GPU runtime that failed, what it returned.
    pub result: Option<Value>,
    /// When device work was submitted.
    pub submitted_ns: Option<u64>,
    /// For what has a key, when its end was recorded. For device work that may be long after it ended.
    pub closed_ns: Option<u64>,
    /// For device work, how many kernels and copies its launch made, if that was several. For a launch that has no
    /// times, how many of them lack theirs.
    pub parts: Option<u64>,
    /// For device work that seems to have been launched on behalf of another thread, that thread.
    pub caller: Option<ThreadId>,
    /// The names of the ranges that were open on that thread then, outermost first. The call that made the launch has
    /// them too.
    pub inferred_ancestors: Vec<NameId>,
    /// For a poll or an `enter`, the id of its task.
    pub task: Option<u64>,
    /// For a task, the id of the task in whose poll it was last polled, or else begun.
    pub parent_task: Option<u64>,
    /// For what began directly under a link, and for a linked task and its polls.
    pub cause: Option<Cause>,
    /// When a link to it was last taken. What it causes may begin after it has ended.
    pub last_link_ns: Option<u64>,
    /// Only in a part of a followed trace. A poll has its task's.
    pub part_key: Option<Box<PartKey>>,
    /// For a task, how often it was polled or entered.
    pub polls: u64,
    /// For a task, the time during which it was being polled or entered.
    pub busy_ns: u64,
    /// For a task, when it was last entered or left.
    pub last_poll_ns: Option<u64>,
    /// For an event that is not `stacked`, the names of the ranges around its start, outermost first. Where one of
    /// those was linked, the path of its cause comes before it. Counters have none, nor have marks that come in their place. Only the innermost 256 are kept.
    pub ancestors: Vec<NameId>,
    /// For a range or call, the ids of the device work whose parent it is; the first 4096.
    pub launched: Vec<u64>,
}

static NO_DETAILS: Details = Details {
    args: Vec::new(),
    name: None,
    value: None,
    device: None,
    queue: None,
    stream: None,
    launch: None,
    copy: None,
    result: None,
    submitted_ns: None,
    closed_ns: None,
    parts: None,
    caller: None,
    inferred_ancestors: Vec::new(),
    task: None,
    parent_task: None,
    cause: None,
    last_link_ns: None,
    part_key: None,
    polls: 0,
    busy_ns: 0,
    last_poll_ns: None,
    ancestors: Vec::new(),
    launched: Vec::new(),
};

impl Details {
    /// What an event has when it has nothing. It has one address, so a sink can tell it at a glance.
    pub const NONE: &Self = &NO_DETAILS;

    /// The names under which a call tree shows an event that is not `stacked`. Work that was launched for another
    /// thread goes under that thread's ranges, unless its own thread had more open than the call.
    #[inline]
    pub fn path(&self) -> &[NameId] {
        let is_inferred = !self.inferred_ancestors.is_empty() && self.ancestors.len() <= 1;
        if is_inferred { &self.inferred_ancestors } else { &self.ancestors }
    }
}

/// What a thread used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub cpu_ns: u64,
    /// The sum of the sizes that it asked `rangemark::Allocator` for.
    pub alloc_bytes: u64,
    pub alloc_calls: u64,
}

impl Usage {
    pub(crate) const NONE: Self = Self::of_cpu(0);

    #[inline(always)]
    pub(crate) const fn of_cpu(cpu_ns: u64) -> Self {
        Self { cpu_ns, alloc_bytes: 0, alloc_calls: 0 }
    }

    /// The sums stop at `u64::MAX`.
    #[inline(always)]
    pub(crate) fn add(&mut self, other: Self) {
        self.cpu_ns = self.cpu_ns.saturating_add(other.cpu_ns);
        self.alloc_bytes = self.alloc_bytes.saturating_add(other.alloc_bytes);
        self.alloc_calls = self.alloc_calls.saturating_add(other.alloc_calls);
    }
}

/// Which figures of a [`Usage`] are known. Only ranges, calls and polled tasks have any, and only if both their begin and
/// their end are in the trace.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Measured {
    pub cpu: bool,
    pub allocations: bool,
}

impl Measured {
    pub(crate) const NOTHING: Self = Self { cpu: false, allocations: false };
}

/// A row of the event table.
#[derive(Clone, Copy, Debug)]
pub struct Event<'a> {
    pub kind: Kind,
    /// Its name, which also gives its domain and source.
    pub name: NameId,
    /// The thread that began or submitted it.
    pub thread: ThreadId,
    /// Positive and unique, though not dense.
    pub id: u64,
    /// The id of the innermost range or call open on the thread at its start, or 0.
    pub parent: u64,
    /// That range's name; meaningless if `parent` is 0.
    pub parent_name: NameId,
    pub start_ns: u64,
    /// When it ended; never before `start_ns`.
    pub end_ns: u64,
    /// For a range or call, the time during which it was the innermost. For a task, the self time of its polls
    /// and the waits with no child task alive. For anything else, its duration.
    pub self_ns: u64,
    /// What its thread used during it, or for a task during its polls. It is meaningless unless it is `measured`.
    pub usage: Usage,
    /// The part of that in its self time.
    pub self_usage: Usage,
    pub measured: Measured,
    /// How many ranges and calls were open on the thread at its start.
    pub depth: u32,
    /// Its end was never recorded.
    pub unfinished: bool,
    /// It is a range or call that nests properly on its thread. See [`Sink::NESTED`](crate::Sink::NESTED).
    pub stacked: bool,
    pub details: &'a Details,
}

impl Event<'_> {
    /// One with no length, parent or details.
    pub(crate) fn new(kind: Kind, id: u64, name: NameId, thread: ThreadId, ns: u64) -> Self {
        Self {
            kind,
            name,
            thread,
            id,
            parent: 0,
            parent_name: NameId(0),
            start_ns: ns,
            end_ns: ns,
            self_ns: 0,
            usage: Usage::NONE,
            self_usage: Usage::NONE,
            measured: Measured::NOTHING,
            depth: 0,
            unfinished: false,
            stacked: false,
            details: Details::NONE,
        }
    }

    /// A quick test that it has no details. An event that fails it may still have none.
    #[inline]
    pub fn is_bare(&self) -> bool {
        std::ptr::eq(self.details, Details::NONE)
    }

    /// Its cause, if it was handed over from there. A call tree then puts it under the cause's path.
    #[inline]
    pub fn linked_to(&self) -> Option<&Cause> {
        if self.is_bare() { None } else { self.details.cause.as_ref().filter(|cause| !cause.is_nested) }
    }

    /// Where a timeline starts the arrow to it. A task's arrow goes to its first poll. A viewer binds an arrow to the
    /// slice that began last, even one that has ended, so it starts just after the cause does.
    #[inline]
    pub fn arrow_from(&self) -> Option<(ThreadId, u64)> {
        let (thread, start_ns) = self.linked_to().filter(|_| self.details.polls == 0)?.seen_at?;
        Some((thread, start_ns.saturating_add(1)))
    }

    /// From start to end.
    #[inline]
    pub fn duration_ns(&self) -> u64 {
        self.end_ns - self.start_ns
    }
}
