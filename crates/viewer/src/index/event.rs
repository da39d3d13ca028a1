//! An event as the index keeps it.

use rangemark_trace::{Event, Kind, Value};
use serde::{Deserialize, Serialize};

/// What drawing and searching need. An id of 0 is none.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct LaneEvent {
    pub start_ns: u64,
    pub duration_ns: u64,
    pub id: u64,
    pub name: u32,
    pub kind: u8,
    pub unfinished: bool,
    pub thread: u32,
    pub parent: u64,
    pub cause: u64,
    /// For a poll.
    pub task: u64,
    /// When it was submitted or its link was taken; for a poll, its start.
    pub origin_ns: Option<u64>,
    /// For a task or device work, when its end was recorded.
    pub closed_ns: Option<u64>,
    /// For device work, the thread on whose behalf it seems to have been launched.
    pub caller: Option<u32>,
    /// For a counter.
    pub value: Option<f64>,
}

/// What only a click shows.
#[derive(Default, Serialize, Deserialize)]
pub struct Facts {
    pub self_ns: u64,
    pub cpu_ns: Option<u64>,
    /// Bytes and calls.
    pub allocations: Option<(u64, u64)>,
    pub polls: u64,
    pub busy_ns: u64,
    pub parent_task: Option<u64>,
    pub cause_name: Option<u32>,
    pub value: Option<StoredValue>,
    pub args: Vec<(u32, StoredValue)>,
}

#[derive(Serialize, Deserialize)]
pub struct StoredValue(#[serde(with = "ValueVariants")] pub Value);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Value")]
enum ValueVariants {
    Int(i64),
    Uint(u64),
    Float(f64),
    Bool(bool),
    Text(Box<str>),
}

impl LaneEvent {
    #[inline(always)]
    pub fn of(event: &Event<'_>) -> Self {
        let details = event.details;
        let cause = details.cause.as_ref();
        let origin_ns = match details.task {
            Some(_) => Some(event.start_ns),
            None => details.submitted_ns.or(cause.map(|cause| cause.taken_ns)),
        };
        Self {
            start_ns: event.start_ns,
            duration_ns: event.duration_ns(),
            id: event.id,
            name: event.name.0,
            kind: event.kind as u8,
            unfinished: event.unfinished,
            thread: event.thread.0,
            parent: event.parent,
            cause: cause.map_or(0, |cause| cause.id),
            task: details.task.unwrap_or(0),
            origin_ns,
            closed_ns: details.closed_ns,
            caller: details.caller.map(|thread| thread.0),
            value: details.value.as_ref().and_then(Value::as_f64),
        }
    }

    pub fn end_ns(&self) -> u64 {
        self.start_ns + self.duration_ns
    }

    pub fn kind(&self) -> Kind {
        Kind::ALL[usize::from(self.kind)]
    }
}

impl Facts {
    pub fn of(event: &Event<'_>) -> Self {
        let Event { details, measured, usage, .. } = event;
        Self {
            self_ns: event.self_ns,
            cpu_ns: measured.cpu.then_some(usage.cpu_ns),
            allocations: measured.allocations.then_some((usage.alloc_bytes, usage.alloc_calls)),
            polls: details.polls,
            busy_ns: details.busy_ns,
            parent_task: details.parent_task,
            cause_name: details.cause.as_ref().and_then(|cause| Some(cause.path.last()?.0)),
            value: details.value.clone().map(StoredValue),
            args: details.args.iter().map(|(key, value)| (key.0, StoredValue(value.clone()))).collect(),
        }
    }
}
