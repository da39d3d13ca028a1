//! The event table as one JSON object a line. What does not apply is left out.

use std::io;

use rangemark_trace::chunks::Input;
use rangemark_trace::{Findings, Name, Thread, Trace};

use crate::json::{Append, piece};
use crate::table::{self, Batch, Extra};
use crate::{Out, pipeline};

const BATCH_BYTES: usize = 2 << 20;

/// Writes the events.
pub fn write(input: Input<'_>, out: Out<'_>) -> io::Result<Findings> {
    let trace = input.trace;
    let names: Vec<_> = trace.names.iter().map(name_columns).collect();
    let threads: Vec<_> = trace.threads.iter().map(|thread| thread_columns(trace, thread)).collect();
    let longest_line = names.iter().map(String::len).max().unwrap_or(0) + 256;
    let encode = |batch: Batch| {
        let mut lines = Vec::with_capacity(batch.rows.len() * 256);
        for row in &batch.rows {
            lines.raw("{\"kind\":\"").raw(row.kind.as_str());
            lines.raw(&names[row.name.0 as usize]).raw(&threads[row.thread.0 as usize]);
            lines.raw(",\"start_ns\":").number(row.start_ns).raw(",\"end_ns\":").number(row.end_ns);
            lines.raw(",\"id\":").number(row.id);
            if row.parent != 0 {
                lines.raw(",\"parent\":").number(row.parent);
            }
            if row.unfinished {
                lines.raw(",\"unfinished\":true");
            }
            if let Some(extra) = batch.extra(row) {
                extra_columns(&mut lines, trace, extra);
            }
            lines.raw("}\n");
        }
        Ok(lines)
    };
    let rows = (BATCH_BYTES / longest_line).max(16);
    pipeline::run(|submit| table::read(input, rows, submit), encode, |lines| out.write_all(&lines))
}

fn name_columns(name: &Name) -> String {
    piece(|out| {
        out.raw("\",\"source\":").string(name.source.as_str());
        out.raw(",\"name\":").string(&name.text).raw(",\"domain\":").string(&name.domain);
        let Some(site) = &name.site else { return out };
        for (key, text) in [(",\"module\":", site.module()), (",\"file\":", site.file())] {
            if let Some(text) = text {
                out.raw(key).string(text);
            }
        }
        match site.line() {
            Some(line) => out.raw(",\"line\":").number(line),
            None => out,
        }
    })
}

fn thread_columns(trace: &Trace, thread: &Thread) -> String {
    let process = &trace.processes[thread.process];
    piece(|out| {
        out.raw(",\"host\":").string(&process.host);
        out.raw(",\"pid\":").number(process.pid).raw(",\"tid\":").number(thread.tid);
        process.rank.into_iter().fold(out, |out, rank| out.raw(",\"rank\":").number(rank))
    })
}

fn extra_columns(out: &mut Vec<u8>, trace: &Trace, extra: &Extra) {
    if let Some(task) = extra.task {
        out.raw(",\"task\":").number(task);
    }
    if let Some(value) = &extra.value {
        out.member("value", value);
    }
    if let Some(args) = &extra.args {
        out.raw(",\"args\":").raw(args);
    }
    for (key, label) in [(",\"device\":", extra.device), (",\"queue\":", extra.queue)] {
        if let Some(label) = label {
            out.raw(key).string(&trace.name(label).text);
        }
    }
}
