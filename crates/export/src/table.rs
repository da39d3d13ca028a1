//! The event table in batches, which other threads can encode.

use std::io;

use rangemark_trace::chunks::Input;
use rangemark_trace::{Details, Event, Findings, Kind, NameId, Sink, ThreadId, Trace, Value};

use crate::json::{Append, piece};
use crate::pipeline::Submit;

/// A batch ends early once its rarer columns take this much.
const MAX_EXTRA_BYTES: usize = 4 << 20;

/// The columns that every event has.
pub struct Row {
    pub id: u64,
    pub parent: u64,
    pub start_ns: u64,
    pub end_ns: u64,
    pub name: NameId,
    pub thread: ThreadId,
    pub kind: Kind,
    pub unfinished: bool,
    extra: u32,
}

/// The rarer ones.
pub struct Extra {
    pub task: Option<u64>,
    pub value: Option<Value>,
    /// A JSON object.
    pub args: Option<String>,
    pub device: Option<NameId>,
    pub queue: Option<NameId>,
}

#[derive(Default)]
pub struct Batch {
    pub rows: Vec<Row>,
    extras: Vec<Extra>,
    extra_bytes: usize,
}

impl Batch {
    #[inline]
    pub fn extra(&self, row: &Row) -> Option<&Extra> {
        self.extras.get(row.extra as usize)
    }

    #[inline(never)]
    fn add_extra(&mut self, trace: &Trace, details: &Details) -> u32 {
        let Details { task, device, queue, .. } = *details;
        let args = (!details.args.is_empty())
            .then(|| piece(|out| out.raw("{").members(trace, &details.args).raw("}")));
        self.extra_bytes += size_of::<Extra>() + args.as_ref().map_or(0, String::len);
        self.extras.push(Extra { task, value: details.value.clone(), args, device, queue });
        self.extras.len() as u32 - 1
    }
}

/// Submits the events in batches of at most `rows`, none of them empty.
pub fn read(input: Input<'_>, rows: usize, submit: Submit<'_, Batch>) -> io::Result<Findings> {
    let new = || Batcher { trace: input.trace, batch: Batch::default(), rows, submit, result: Ok(()) };
    input.read(new, |mut sink| {
        sink.flush(0);
        sink.result
    })
}

struct Batcher<'a> {
    trace: &'a Trace,
    batch: Batch,
    rows: usize,
    submit: Submit<'a, Batch>,
    result: io::Result<()>,
}

impl Batcher<'_> {
    #[cold]
    fn flush(&mut self, room: usize) {
        let full = std::mem::take(&mut self.batch);
        if self.result.is_ok() && !full.rows.is_empty() {
            self.result = (self.submit)(full);
        }
        self.batch.rows.reserve_exact(room);
    }
}

impl Sink for Batcher<'_> {
    #[inline]
    fn event(&mut self, event: &Event<'_>) {
        let Event { id, parent, start_ns, end_ns, name, thread, kind, unfinished, details, .. } = *event;
        let extra = if event.is_bare() { u32::MAX } else { self.batch.add_extra(self.trace, details) };
        self.batch.rows.push(Row { id, parent, start_ns, end_ns, name, thread, kind, unfinished, extra });
        if self.batch.rows.len() >= self.rows || self.batch.extra_bytes >= MAX_EXTRA_BYTES {
            self.flush(self.batch.rows.len());
        }
    }

    fn is_done(&self) -> bool {
        self.result.is_err()
    }
}
