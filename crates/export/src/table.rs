//! The event table in batches, which other threads can encode.

use std::io;

use rangemark_format::record::Allocations;
use rangemark_trace::chunks::ExportInput;
use rangemark_trace::{Details, Event, Findings, Kind, Measured, NameId, Sink, ThreadId, Trace, Value};

use crate::json::{Append, render};
use crate::pipeline::Submit;

/// A batch ends early once its extra columns take this much.
const MAX_EXTRA_BYTES: usize = 4 << 20;
const NO_EXTRA: u32 = u32::MAX;

/// The columns that every event has.
pub struct EventRow {
    pub id: u64,
    /// 0 if it has none.
    pub parent: u64,
    pub start_ns: u64,
    pub end_ns: u64,
    pub name: NameId,
    pub thread: ThreadId,
    pub cpu_ns: u64,
    /// Whether it has `cpu_ns`, and [allocations](EventBatch::allocations).
    pub measured: Measured,
    pub kind: Kind,
    pub unfinished: bool,
    /// An index into [`EventBatch::extras`], or [`NO_EXTRA`].
    extra: u32,
}

/// The columns that few events have. They lie apart, so that a plain range's row is small.
pub struct ExtraColumns {
    pub task: Option<u64>,
    pub cause: Option<u64>,
    pub value: Option<Value>,
    /// A JSON object.
    pub args: Option<String>,
    pub device: Option<NameId>,
    pub queue: Option<NameId>,
    allocations: Allocations,
}

impl ExtraColumns {
    pub const NONE: &Self = &Self {
        task: None,
        cause: None,
        value: None,
        args: None,
        device: None,
        queue: None,
        allocations: Allocations::NONE,
    };
}

#[derive(Default)]
pub struct EventBatch {
    pub rows: Vec<EventRow>,
    extras: Vec<ExtraColumns>,
    extra_bytes: usize,
}

impl EventBatch {
    #[inline]
    pub fn extra(&self, row: &EventRow) -> Option<&ExtraColumns> {
        self.extras.get(row.extra as usize)
    }

    /// What the row's event allocated, if that is known.
    #[inline]
    pub fn allocations(&self, row: &EventRow) -> Option<Allocations> {
        row.measured.allocations.then(|| self.extra(row).unwrap_or(ExtraColumns::NONE).allocations)
    }

    #[inline(never)]
    fn add_extra(&mut self, trace: &Trace, details: &Details, allocations: Allocations) -> u32 {
        let Details { task, device, queue, .. } = *details;
        let cause = details.cause.as_ref().map(|cause| cause.id);
        let mut extra = ExtraColumns {
            task,
            cause,
            value: details.value.clone(),
            args: None,
            device,
            queue,
            allocations,
        };
        self.extra_bytes += size_of::<ExtraColumns>();
        if !details.args.is_empty() {
            let args = render(|out| out.raw("{").members(trace, &details.args).raw("}"));
            self.extra_bytes += args.len();
            extra.args = Some(args);
        }
        self.extras.push(extra);
        self.extras.len() as u32 - 1
    }
}

/// Submits the events in batches of at most `max_rows`, none of them empty.
pub fn read(input: ExportInput<'_>, max_rows: usize, submit: Submit<'_, EventBatch>) -> io::Result<Findings> {
    input.read(
        || BatchSink { trace: input.trace, batch: EventBatch::default(), max_rows, submit, result: Ok(()) },
        |mut sink| {
            sink.flush();
            sink.result
        },
    )
}

struct BatchSink<'a> {
    trace: &'a Trace,
    batch: EventBatch,
    max_rows: usize,
    submit: Submit<'a, EventBatch>,
    result: io::Result<()>,
}

impl BatchSink<'_> {
    #[cold]
    fn flush(&mut self) {
        let batch = std::mem::take(&mut self.batch);
        if self.result.is_ok() && !batch.rows.is_empty() {
            self.result = (self.submit)(batch);
        }
    }
}

impl Sink for BatchSink<'_> {
    #[inline]
    fn event(&mut self, event: &Event<'_>) {
        let Event { id, parent, start_ns, end_ns, name, thread, kind, unfinished, details, .. } = *event;
        let allocations = Allocations { bytes: event.usage.alloc_bytes, calls: event.usage.alloc_calls };
        let is_plain = event.is_bare() && allocations.calls == 0;
        let extra = if is_plain { NO_EXTRA } else { self.batch.add_extra(self.trace, details, allocations) };
        self.batch.rows.push(EventRow {
            id,
            parent,
            start_ns,
            end_ns,
            name,
            thread,
            cpu_ns: event.usage.cpu_ns,
            measured: event.measured,
            kind,
            unfinished,
            extra,
        });
        let rows = self.batch.rows.len();
        if rows >= self.max_rows || self.batch.extra_bytes >= MAX_EXTRA_BYTES {
            self.flush();
            self.batch.rows.reserve_exact(rows);
        }
    }

    fn is_done(&self) -> bool {
        self.result.is_err()
    }
}
