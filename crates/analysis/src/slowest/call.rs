//! One slow call, its children and its pieces, with the fields that they have in JSON.

use rangemark_trace::{Event, NameId, Site, ThreadId, Trace};
use serde::{Serialize, Serializer};

use crate::json::{JsonFields, json_value, site_fields};

#[derive(Serialize)]
pub(super) struct SlowCall {
    pub name: String,
    domain: String,
    kind: &'static str,
    #[serde(flatten, serialize_with = "serialize_site")]
    pub site: Option<Site>,
    pub id: u64,
    pub host: String,
    pub pid: u32,
    pub tid: u32,
    pub rank: Option<u32>,
    /// From the start of the trace, as `--from` counts.
    pub at_ns: u64,
    pub start_ns: u64,
    pub duration_ns: u64,
    pub unfinished: bool,
    /// The name of the range around it.
    pub within: Option<String>,
    pub self_ns: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu_ns: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alloc_bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alloc_calls: Option<u64>,
    pub busy_ns: Option<u64>,
    /// For a task, the time between polls; for device work, from submission to start.
    pub waiting_ns: Option<u64>,
    pub args: JsonFields,
    /// The longest total first.
    pub children: Vec<ChildCalls>,
    /// Its waterfall, which starts with itself. It is empty unless it has awaited or caused something.
    pub pieces: Vec<Piece>,
    /// The ids of the listed calls that were queued behind one of its pieces.
    pub held_up: Vec<u64>,
}

/// A task, a linked range or a long range that a call has led to.
#[derive(Default, Serialize)]
pub(super) struct Piece {
    pub name: String,
    pub kind: &'static str,
    /// `None` for a link whose work has not begun.
    pub id: Option<u64>,
    /// An index into the call's pieces.
    pub parent: Option<usize>,
    #[serde(skip)]
    pub name_id: NameId,
    #[serde(skip)]
    pub thread: Option<ThreadId>,
    pub tid: Option<u32>,
    /// From when its link was taken to its start.
    pub queued_ns: Option<u64>,
    pub start_ns: u64,
    pub duration_ns: u64,
    /// For a task, the time in its polls; for a range, its CPU time if that is known.
    pub busy_ns: u64,
    pub waiting_ns: u64,
    pub unfinished: bool,
    /// If it is on the chain that decided the call's length, what it adds to that besides its time in a queue.
    pub chain_ns: Option<u64>,
    pub behind: Option<Blocker>,
}

/// What was in a piece's way while it was queued.
#[derive(Serialize)]
pub(super) struct Blocker {
    pub name: String,
    pub ns: u64,
    /// The id of the listed call whose piece that was, or else of its cause.
    pub call: Option<u64>,
}

impl Piece {
    /// When it could have started.
    pub fn ready_ns(&self) -> u64 {
        self.start_ns - self.queued_ns.unwrap_or(0)
    }

    pub fn end_ns(&self) -> u64 {
        self.start_ns + self.duration_ns
    }
}

/// The events of one name and kind directly within a call.
#[derive(Serialize)]
pub struct ChildCalls {
    pub name: String,
    pub kind: &'static str,
    #[serde(flatten, serialize_with = "serialize_site")]
    pub site: Option<Site>,
    pub calls: u64,
    /// For tasks, the part of their lives that lies within the call's.
    pub total_ns: u64,
    /// For tasks that were polled.
    pub busy_ns: Option<u64>,
}

impl SlowCall {
    pub fn new(event: &Event<'_>, trace: &Trace, trace_start_ns: u64) -> Self {
        let name = trace.name(event.name);
        let process = trace.process_of(event.thread);
        let details = event.details;
        let mut call = Self {
            name: name.text.clone(),
            domain: name.domain.clone(),
            kind: event.kind.as_str(),
            site: name.site.clone(),
            id: event.id,
            host: process.host.clone(),
            pid: process.pid,
            tid: trace.thread(event.thread).tid,
            rank: process.rank,
            at_ns: event.start_ns.saturating_sub(trace_start_ns),
            start_ns: event.start_ns,
            duration_ns: event.duration_ns(),
            unfinished: event.unfinished,
            within: None,
            self_ns: None,
            cpu_ns: event.measured.cpu.then_some(event.usage.cpu_ns),
            alloc_bytes: event.measured.allocations.then_some(event.usage.alloc_bytes),
            alloc_calls: event.measured.allocations.then_some(event.usage.alloc_calls),
            busy_ns: None,
            waiting_ns: details.submitted_ns.map(|ns| event.start_ns.saturating_sub(ns)),
            args: JsonFields::new(),
            children: Vec::new(),
            pieces: Vec::new(),
            held_up: Vec::new(),
        };
        if event.parent != 0 {
            call.within = Some(trace.name(event.parent_name).text.clone());
        }
        if details.polls > 0 || event.kind.is_range() {
            call.self_ns = Some(event.self_ns);
        }
        if details.polls > 0 {
            call.busy_ns = Some(details.busy_ns);
            call.waiting_ns = Some(event.duration_ns().saturating_sub(details.busy_ns));
        }
        for (key, value) in &details.args {
            call.args.insert(trace.name(*key).text.clone(), json_value(value));
        }
        call
    }

    /// When it began, by which the text refers to it.
    pub fn moment(&self) -> String {
        format!("{:.6}s", self.at_ns as f64 / 1e9)
    }
}

fn serialize_site<S: Serializer>(site: &Option<Site>, serializer: S) -> Result<S::Ok, S::Error> {
    site_fields(site.as_ref()).serialize(serializer)
}
