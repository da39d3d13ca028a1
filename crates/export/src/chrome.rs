//! Chrome's trace event JSON.

use std::io;

use rangemark_trace::chunks::{Chunks, Input};
use rangemark_trace::timeline::{FIRST_SPARE_ID, Layout, Options, Timeline};
use rangemark_trace::{Event, Findings, Kind, Sink, ThreadId, Value};

use crate::json::{Append, piece};
use crate::{Out, pipeline};

/// Viewers read times as doubles of microseconds, which keep nanoseconds up to about here (26 days).
const EXACT_NS: u64 = 1 << 51;
const DAY_NS: u64 = 86_400_000_000_000;

/// Writes the events.
pub fn write(input: Input<'_>, options: Options, out: Out<'_>) -> io::Result<Findings> {
    let (trace, timeline) = (input.trace, &Timeline::new(input.trace, options));
    // Device work and self-timed ranges may lie before the trace's start.
    let origin_ns = if trace.end_ns() < EXACT_NS { 0 } else { trace.start_ns().saturating_sub(DAY_NS) };
    let names = trace.names.iter().map(|name| {
        piece(|out| out.raw(",\n{\"name\":").string(&name.text).raw(",\"cat\":").string(&name.domain))
    });
    let names = &names.collect::<Vec<_>>();
    write!(
        out,
        "{{\"displayTimeUnit\":\"ns\",\"otherData\":{{\"origin_ns\":{origin_ns}}},\"traceEvents\":["
    )?;
    out.write_all(titles(timeline).get(1..).unwrap_or_default())?;
    let findings = pipeline::run(
        |submit| {
            let new = || {
                let (out, layout) = (Chunks::new(submit), Layout::default());
                Writer { timeline, names, origin_ns, out, layout, last: (0, 0, 0), last_at: 0 }
            };
            input.read(new, |writer| writer.out.finish())
        },
        Ok,
        |bytes| out.write_all(&bytes),
    )?;
    out.write_all(b"\n]}\n")?;
    Ok(findings)
}

fn titles(timeline: &Timeline<'_>) -> Vec<u8> {
    let mut out = Vec::new();
    for (index, &pid) in timeline.pids.iter().enumerate() {
        title(&mut out, "process_name", (pid, pid.into()), &timeline.process_title(index));
    }
    for (thread, id) in timeline.trace.threads.iter().zip((0..).map(ThreadId)) {
        title(
            &mut out,
            "thread_name",
            (timeline.pids[thread.process], timeline.tid(id).into()),
            &thread.name,
        );
    }
    out
}

fn title(out: &mut Vec<u8>, what: &str, (pid, tid): (u32, u64), text: &str) {
    out.raw(",\n{\"ph\":\"M\",\"name\":")
        .string(what)
        .raw(",\"pid\":")
        .number(pid)
        .raw(",\"tid\":")
        .number(tid);
    out.raw(",\"args\":{\"name\":").string(text).raw("}}");
}

fn microseconds(out: &mut Vec<u8>, ns: u64) -> &mut Vec<u8> {
    let digit = |unit: u64| b'0' + (ns / unit % 10) as u8;
    out.number(ns / 1000).extend([b'.', digit(100), digit(10), digit(1)]);
    out
}

struct Writer<'a> {
    timeline: &'a Timeline<'a>,
    names: &'a [String],
    origin_ns: u64,
    out: Chunks<'a>,
    layout: Layout,
    /// The parent and times of the last event, and where in the buffer it starts.
    last: (u64, u64, u64),
    last_at: usize,
}

impl Writer<'_> {
    fn open(&mut self, event: &Event<'_>, phase: &str, (pid, tid): (u32, u64), ns: u64) -> &mut Vec<u8> {
        let out = self.out.bytes.raw(&self.names[event.name.0 as usize]).raw(",\"ph\":\"").raw(phase);
        out.raw("\",\"pid\":").number(pid).raw(",\"tid\":").number(tid).raw(",\"ts\":");
        microseconds(out, ns.saturating_sub(self.origin_ns))
    }

    fn close_with_args(&mut self, event: &Event<'_>) {
        let out = &mut self.out.bytes;
        if event.unfinished || !event.is_bare() {
            out.raw(",\"args\":{").members(self.timeline.trace, &event.details.args);
            for (key, value) in self.timeline.facts(event) {
                out.member(key, &value);
            }
            out.raw("}");
        }
        out.raw("}");
    }

    /// A viewer drops a slice that overlaps another on its thread, so each lane is a made-up thread.
    fn slice(&mut self, event: &Event<'_>, (pid, mut tid): (u32, u64)) {
        if !event.stacked {
            let place = self.layout.place(self.timeline, event);
            tid = 2 * u64::from(FIRST_SPARE_ID) + place.lane;
            if place.is_new {
                title(
                    &mut self.out.bytes,
                    "thread_name",
                    (pid, tid),
                    &self.timeline.track_title(place.track),
                );
            }
        }
        let out = microseconds(
            self.open(event, "X", (pid, tid), event.start_ns).raw(",\"dur\":"),
            event.duration_ns(),
        );
        if !event.details.launched.is_empty() {
            out.raw(",\"flow_out\":true,\"bind_id\":").number(event.id);
        } else if event.kind.is_device() && event.parent != 0 {
            out.raw(",\"flow_in\":true,\"bind_id\":").number(event.parent);
        }
        self.close_with_args(event);
    }
}

impl Sink for Writer<'_> {
    /// Only for `stacked` to be exact.
    const NESTED: bool = true;

    fn event(&mut self, event: &Event<'_>) {
        let is_tied = event.stacked && self.last == (event.id, event.start_ns, event.end_ns);
        if !is_tied {
            self.out.pass_on();
            self.last_at = self.out.bytes.len();
        }
        self.last = (event.parent, event.start_ns, event.end_ns);
        let pid = self.timeline.pids[self.timeline.trace.thread(event.thread).process];
        let (thread, at) = ((pid, self.timeline.tid(event.thread).into()), self.out.bytes.len());
        match event.kind {
            Kind::Mark => {
                self.open(event, "i", thread, event.start_ns).raw(",\"s\":\"t\"");
                self.close_with_args(event);
            }
            Kind::Counter => {
                let is_plottable = |value: &&Value| value.as_f64().is_some_and(f64::is_finite);
                if let Some(value) = event.details.value.as_ref().filter(is_plottable) {
                    self.open(event, "C", thread, event.start_ns)
                        .raw(",\"args\":{")
                        .member("value", value)
                        .raw("}}");
                }
            }
            Kind::Task | Kind::Frame => {
                self.open(event, "b", thread, event.start_ns)
                    .raw(",\"id2\":{\"local\":\"")
                    .number(event.id)
                    .raw("\"}");
                self.close_with_args(event);
                self.open(event, "e", thread, event.end_ns)
                    .raw(",\"id2\":{\"local\":\"")
                    .number(event.id)
                    .raw("\"}}");
            }
            _ => self.slice(event, thread),
        }
        if is_tied {
            // Of two slices with equal times, the first in the file is the outer one.
            self.out.bytes[self.last_at..].rotate_left(at - self.last_at);
        }
    }

    fn is_done(&self) -> bool {
        self.out.has_failed()
    }
}
