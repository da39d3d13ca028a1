//! The event table as one JSON object a line. What does not apply is left out.

use std::io::{self, Write};

use rangemark_trace::chunks::ExportInput;
use rangemark_trace::{Findings, Name, Thread, Trace};

use crate::json::{Append, render};
use crate::pipeline;
use crate::table::{self, EventBatch, ExtraColumns};

const BATCH_BYTES: usize = 2 << 20;
const MIN_BATCH_ROWS: usize = 16;
/// About what a line takes beside its name.
const LINE_BYTES: usize = 256;

/// Writes a line for each event, in no set order.
pub fn write(input: ExportInput<'_>, out: &mut dyn Write) -> io::Result<Findings> {
    let trace = input.trace;
    let encoder = LineEncoder {
        trace,
        names: trace.names.iter().map(name_columns).collect(),
        threads: trace.threads.iter().map(|thread| thread_columns(trace, thread)).collect(),
    };
    let longest_name = encoder.names.iter().map(String::len).max().unwrap_or(0);
    let max_rows = (BATCH_BYTES / (longest_name + LINE_BYTES)).max(MIN_BATCH_ROWS);
    pipeline::run(
        |submit| table::read(input, max_rows, submit),
        |batch| Ok(encoder.encode(&batch)),
        |lines| out.write_all(&lines),
    )
}

struct LineEncoder<'a> {
    trace: &'a Trace,
    /// The columns that follow from each name and from each thread, as JSON.
    names: Vec<String>,
    threads: Vec<String>,
}

impl LineEncoder<'_> {
    fn encode(&self, batch: &EventBatch) -> Vec<u8> {
        let mut out = Vec::with_capacity(batch.rows.len() * LINE_BYTES);
        for row in &batch.rows {
            out.raw(r#"{"kind":""#).raw(row.kind.as_str()).raw("\"");
            out.raw(&self.names[row.name.0 as usize]);
            out.raw(&self.threads[row.thread.0 as usize]);
            out.raw(r#","start_ns":"#).number(row.start_ns);
            out.raw(r#","end_ns":"#).number(row.end_ns);
            out.raw(r#","id":"#).number(row.id);
            if row.parent != 0 {
                out.raw(r#","parent":"#).number(row.parent);
            }
            if row.unfinished {
                out.raw(r#","unfinished":true"#);
            }
            if row.measured.cpu {
                out.raw(r#","cpu_ns":"#).number(row.cpu_ns);
            }
            if let Some(allocations) = batch.allocations(row) {
                out.raw(r#","alloc_bytes":"#).number(allocations.bytes);
                out.raw(r#","alloc_calls":"#).number(allocations.calls);
            }
            if let Some(extra) = batch.extra(row) {
                self.extra_columns(&mut out, extra);
            }
            out.raw("}\n");
        }
        out
    }

    fn extra_columns(&self, out: &mut Vec<u8>, extra: &ExtraColumns) {
        if let Some(task) = extra.task {
            out.raw(r#","task":"#).number(task);
        }
        if let Some(cause) = extra.cause {
            out.raw(r#","cause":"#).number(cause);
        }
        if let Some(value) = &extra.value {
            out.member("value", value);
        }
        if let Some(args) = &extra.args {
            out.raw(r#","args":"#).raw(args);
        }
        if let Some(device) = extra.device {
            out.raw(r#","device":"#).json(&self.trace.name(device).text);
        }
        if let Some(queue) = extra.queue {
            out.raw(r#","queue":"#).json(&self.trace.name(queue).text);
        }
    }
}

fn name_columns(name: &Name) -> String {
    render(|out| {
        out.raw(r#","source":"#).json(name.source.as_str());
        out.raw(r#","name":"#).json(&name.text);
        out.raw(r#","domain":"#).json(&name.domain);
        let Some(site) = &name.site else { return out };
        if let Some(module) = site.module() {
            out.raw(r#","module":"#).json(module);
        }
        if let Some(file) = site.file() {
            out.raw(r#","file":"#).json(file);
        }
        if let Some(line) = site.line() {
            out.raw(r#","line":"#).number(line);
        }
        out
    })
}

fn thread_columns(trace: &Trace, thread: &Thread) -> String {
    let process = &trace.processes[thread.process];
    render(|out| {
        out.raw(r#","host":"#).json(&process.host);
        out.raw(r#","pid":"#).number(process.pid);
        out.raw(r#","tid":"#).number(thread.tid);
        if let Some(rank) = process.rank {
            out.raw(r#","rank":"#).number(rank);
        }
        out
    })
}
