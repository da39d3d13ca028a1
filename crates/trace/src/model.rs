//! What a trace is made of: processes, threads, names and events.

use std::path::PathBuf;

pub use rangemark_format::{Count, Kind, Source};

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
    /// The file.
    pub file: String,
    /// The line.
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
        let line = self.line().map(|line| format!(":{line}")).unwrap_or_default();
        match (self.module(), self.file()) {
            (Some(module), Some(file)) => write!(out, "{module} ({file}{line})"),
            (None, Some(file)) => write!(out, "{file}{line}"),
            (_, None) => out.write_str(&self.module),
        }
    }
}

/// How a process stands, as far as its files tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// It is alive.
    Running,
    /// It ran its exit handlers.
    Exited,
    /// It was killed, crashed, or called `exec` or `_exit`, as healthy forked workers do.
    CutShort,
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
#[derive(Clone, Debug)]
pub struct Process {
    /// The host's name.
    pub host: String,
    /// The program's file name.
    pub program: String,
    /// The kernel's id, which other processes in the trace may have too.
    pub pid: u32,
    /// Its parent's.
    pub parent_pid: u32,
    /// Its rank in the job.
    pub rank: Option<u32>,
    /// Whether it is a fork of a traced process.
    pub forked: bool,
    /// Whether all of it was converted from another tool's output.
    pub imported: bool,
    /// How it ended.
    pub ending: Ending,
    /// Whether anything was left out because it was paused.
    pub was_paused: bool,
    /// Whether it ran with a filter.
    pub was_filtered: bool,
    /// When it began to record, before `shift_ns`.
    pub first_ns: u64,
    /// The last moment that it is known to have lived, before `shift_ns`.
    pub last_ns: u64,
    /// Added to the times of its events. It starts as 0, and is there to be set.
    pub shift_ns: i64,
    /// Its files.
    pub files: Vec<PathBuf>,
    /// The file and offset of its control page, through which it can be paused while it runs.
    pub control: (PathBuf, u64),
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
    /// Whether it ended before its process did.
    pub ended: bool,
}

/// The value of an argument or a counter.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// An integer.
    Int(i64),
    /// An integer too large for [`Value::Int`].
    Uint(u64),
    /// A float, which may be NaN or infinite.
    Float(f64),
    /// True or false.
    Bool(bool),
    /// Text, with `\xNN` for bytes that are not UTF-8.
    Text(Box<str>),
}

impl Value {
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

/// What only some events have.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Details {
    /// Arguments and metadata. Each key is there once, with its last value.
    pub args: Vec<(NameId, Value)>,
    /// See [`Naming::InDetails`].
    pub name: Option<Box<str>>,
    /// A counter's value.
    pub value: Option<Value>,
    /// The device that did the work.
    pub device: Option<NameId>,
    /// The queue that it ran on.
    pub queue: Option<NameId>,
    /// When device work was submitted.
    pub submitted_ns: Option<u64>,
    /// For a poll or an `enter`, the id of its task.
    pub task: Option<u64>,
    /// For a task, the id of the task in whose poll it was last polled, or else begun.
    pub parent_task: Option<u64>,
    /// For a task, how often it was polled or entered.
    pub polls: u64,
    /// For a task, the time during which it was being polled or entered.
    pub busy_ns: u64,
    /// For a task, when it was last entered or left.
    pub last_poll_ns: Option<u64>,
    /// For an event that is not `stacked`, the names of the ranges around its start, outermost first.
    /// Counters have none, nor have marks that come in their place. Only the innermost 256 are kept.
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
    submitted_ns: None,
    task: None,
    parent_task: None,
    polls: 0,
    busy_ns: 0,
    last_poll_ns: None,
    ancestors: Vec::new(),
    launched: Vec::new(),
};

impl Details {
    /// What an event has when it has nothing. It has one address, so a sink can tell it at a glance.
    pub const NONE: &Self = &NO_DETAILS;
}

/// A row of the event table.
#[derive(Clone, Copy, Debug)]
pub struct Event<'a> {
    /// What it is.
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
    /// When it began.
    pub start_ns: u64,
    /// When it ended; never before `start_ns`.
    pub end_ns: u64,
    /// For a range or call, the time during which it was the innermost. For a task, the self time of its polls
    /// and the waits with no child task alive. For anything else, its duration.
    pub self_ns: u64,
    /// How many ranges and calls were open on the thread at its start.
    pub depth: u32,
    /// Its end was never recorded.
    pub unfinished: bool,
    /// It is a range or call that nests properly on its thread. See [`Sink::NESTED`].
    pub stacked: bool,
    /// The rest.
    pub details: &'a Details,
}

impl Event<'_> {
    /// A quick test that it has no details. An event that fails it may still have none.
    #[inline]
    pub fn is_bare(&self) -> bool {
        std::ptr::eq(self.details, Details::NONE)
    }

    /// From start to end.
    #[inline]
    pub fn duration_ns(&self) -> u64 {
        self.end_ns - self.start_ns
    }
}

/// A consumer of the event stream. Each reading thread has its own, and all events of a traced thread
/// go to one of them, though mixed with those of other traced threads.
pub trait Sink: Send {
    /// Set this to get [`begin`](Self::begin). Then, for each thread, the begins and ends of `stacked`
    /// events, and its marks and counters, come in time order and properly nested. A range that ends while
    /// a newer one is open, or that the program timed itself, is not `stacked`; finding those may take a
    /// second pass. A mark that could still change comes late, and has its [`ancestors`](Details::ancestors).
    const NESTED: bool = false;

    /// A `stacked` event has begun. Its end, self time and details may not be known yet.
    fn begin(&mut self, _range: &Event<'_>) {}

    /// An event is complete. This is called once for each, when it ends.
    fn event(&mut self, event: &Event<'_>);

    /// No more `stacked` events or counters will come for this thread. Its tasks, device work and late marks may.
    fn thread_done(&mut self, _thread: ThreadId) {}

    /// Asked now and then; true ends the reading, as after a write error.
    fn is_done(&self) -> bool {
        false
    }
}

/// Which events a sink gets. The default is all.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Leave out what ended before this. What reaches into the window keeps its true times.
    pub from_ns: Option<u64>,
    /// Leave out what began after this.
    pub to_ns: Option<u64>,
    /// A list like `RANGEMARK_FILTER`. What it leaves out is nobody's parent either.
    pub filter: String,
    /// Leave out what is shorter, marks and counters included.
    pub min_duration_ns: u64,
    /// Leave out what ends before it starts, instead of swapping its times.
    pub discard_reversed: bool,
    /// By name, a bit for each kind that is left out as if by the filter. It may be empty.
    pub left_out: Vec<u16>,
}

impl Selection {
    /// Also leaves out the events whose kind and name `is_unwanted` picks.
    pub fn leave_out(&mut self, names: &[Name], is_unwanted: impl Fn(Kind, &Name) -> bool) {
        self.left_out.resize(names.len(), 0);
        for (bits, name) in self.left_out.iter_mut().zip(names) {
            let kinds = (0..).map_while(Kind::from_number).filter(|&kind| is_unwanted(kind, name));
            *bits = kinds.fold(*bits, |bits, kind| bits | 1 << kind as u16);
        }
    }
}
