//! Chrome's trace event JSON.
//!
//! | event | phase |
//! | --- | --- |
//! | range, call, device work | `X`, a complete slice; device work is bound to its call by a flow |
//! | task, frame | `b` and `e`, an async pair |
//! | mark | `i` |
//! | link | `s` and `f`, a flow from its cause to a linked range, or to the first poll of a linked task |
//! | counter | `C` |
//!
//! Every record starts with a comma, so that the sinks' chunks can be joined in any order. The names of the
//! processes come first, and the very first comma is dropped.

use std::io::{self, Write};

use rangemark_trace::chunks::{Chunks, ExportInput};
use rangemark_trace::timeline::{FIRST_SPARE_ID, Layout, Timeline, TimelineOptions};
use rangemark_trace::{Event, Findings, Kind, Name, Sink, ThreadId};

use crate::json::{Append, render};
use crate::pipeline;

/// Viewers read times as doubles of microseconds, which keep nanoseconds up to about here (26 days).
const MAX_EXACT_NS: u64 = 1 << 51;
const DAY_NS: u64 = 86_400_000_000_000;
/// Above the ids of real threads, and of those that the timeline makes up.
const FIRST_LANE_TID: u64 = 2 * FIRST_SPARE_ID as u64;

/// Writes one JSON object, whose times count from its `otherData.origin_ns`.
pub fn write(input: ExportInput<'_>, options: TimelineOptions, out: &mut dyn Write) -> io::Result<Findings> {
    let trace = input.trace;
    let timeline = &Timeline::new(trace, options);
    // Device work and self-timed ranges may lie before the trace's start.
    let origin_ns = if trace.end_ns() < MAX_EXACT_NS { 0 } else { trace.start_ns().saturating_sub(DAY_NS) };
    let record_starts = &trace.names.iter().map(record_start).collect::<Vec<_>>();

    write!(out, r#"{{"displayTimeUnit":"ns","otherData":{{"origin_ns":{origin_ns}}},"traceEvents":["#)?;
    let titles = titles(timeline);
    out.write_all(titles.strip_prefix(b",").unwrap_or_default())?;
    let findings = pipeline::run(
        |submit| {
            let new_sink = || ChromeSink {
                timeline,
                record_starts,
                origin_ns,
                out: Chunks::new(submit),
                layout: Layout::default(),
                previous: PreviousEvent::default(),
            };
            input.read(new_sink, |sink| sink.out.finish())
        },
        Ok,
        |bytes| out.write_all(&bytes),
    )?;
    out.write_all(b"\n]}\n")?;
    Ok(findings)
}

fn record_start(name: &Name) -> String {
    render(|out| out.raw(",\n{\"name\":").json(&name.text).raw(r#","cat":"#).json(&name.domain))
}

/// A thread as the viewer knows it. Either id may be made up.
#[derive(Clone, Copy)]
struct ViewerThread {
    pid: u32,
    tid: u64,
}

impl ViewerThread {
    #[inline]
    fn of(timeline: &Timeline<'_>, thread: ThreadId) -> Self {
        Self { pid: timeline.pids[timeline.trace.thread(thread).process], tid: timeline.tid(thread).into() }
    }
}

/// The metadata records that name the processes and threads.
fn titles(timeline: &Timeline<'_>) -> Vec<u8> {
    let mut out = Vec::new();
    for (index, &pid) in timeline.pids.iter().enumerate() {
        title(
            &mut out,
            "process_name",
            ViewerThread { pid, tid: pid.into() },
            &timeline.process_title(index),
        );
    }
    for (index, thread) in timeline.trace.threads.iter().enumerate() {
        title(&mut out, "thread_name", ViewerThread::of(timeline, ThreadId(index as u32)), &thread.name);
    }
    out
}

fn title(out: &mut Vec<u8>, what: &str, thread: ViewerThread, text: &str) {
    out.raw(",\n").raw(r#"{"ph":"M","name":"#).json(what);
    out.raw(r#","pid":"#).number(thread.pid).raw(r#","tid":"#).number(thread.tid);
    out.raw(r#","args":{"name":"#).json(text).raw("}}");
}

fn microseconds(out: &mut Vec<u8>, ns: u64) {
    let digit = |unit: u64| b'0' + (ns / unit % 10) as u8;
    out.number(ns / 1000).extend([b'.', digit(100), digit(10), digit(1)]);
}

#[derive(Default)]
struct PreviousEvent {
    parent: u64,
    start_ns: u64,
    end_ns: u64,
    /// Where in the buffer its record starts.
    offset: usize,
}

impl PreviousEvent {
    fn is_child_with_times_of(&self, event: &Event<'_>) -> bool {
        event.stacked
            && self.parent == event.id
            && self.start_ns == event.start_ns
            && self.end_ns == event.end_ns
    }
}

struct ChromeSink<'a> {
    timeline: &'a Timeline<'a>,
    /// By name, what its records start with.
    record_starts: &'a [String],
    origin_ns: u64,
    out: Chunks<'a>,
    layout: Layout,
    previous: PreviousEvent,
}

impl ChromeSink<'_> {
    /// Appends the members that every record has, and leaves its object open.
    fn open(&mut self, event: &Event<'_>, phase: &str, thread: ViewerThread, ns: u64) -> &mut Vec<u8> {
        let out = self.out.bytes.raw(&self.record_starts[event.name.0 as usize]);
        out.raw(r#","ph":""#).raw(phase);
        out.raw(r#"","pid":"#).number(thread.pid).raw(r#","tid":"#).number(thread.tid);
        microseconds(out.raw(r#","ts":"#), ns.saturating_sub(self.origin_ns));
        out
    }

    fn close_with_args(&mut self, event: &Event<'_>) {
        let out = &mut self.out.bytes;
        if event.unfinished || !event.is_bare() {
            out.raw(r#","args":{"#).members(self.timeline.trace, &event.details.args);
            for (key, value) in self.timeline.facts(event) {
                out.member(key, &value);
            }
            out.raw("}");
        }
        out.raw("}");
    }

    fn mark(&mut self, event: &Event<'_>, thread: ViewerThread) {
        self.open(event, "i", thread, event.start_ns).raw(r#","s":"t""#);
        self.close_with_args(event);
    }

    /// A value that cannot be plotted is left out.
    fn counter(&mut self, event: &Event<'_>, thread: ViewerThread) {
        let Some(value) = &event.details.value else { return };
        if value.as_f64().is_some_and(f64::is_finite) {
            let out = self.open(event, "C", thread, event.start_ns);
            out.raw(r#","args":{"#).member("value", value).raw("}}");
        }
    }

    fn async_pair(&mut self, event: &Event<'_>, thread: ViewerThread) {
        let out = self.open(event, "b", thread, event.start_ns);
        out.raw(r#","id2":{"local":""#).number(event.id).raw(r#""}"#);
        self.close_with_args(event);
        let out = self.open(event, "e", thread, event.end_ns);
        out.raw(r#","id2":{"local":""#).number(event.id).raw(r#""}}"#);
    }

    fn arrow(&mut self, event: &Event<'_>, thread: ViewerThread) {
        let Some((from, from_ns)) = event.arrow_from().filter(|_| event.stacked) else { return };
        let ends = [("s", ViewerThread::of(self.timeline, from), from_ns), ("f", thread, event.start_ns)];
        for (phase, thread, ns) in ends {
            self.open(event, phase, thread, ns).raw(r#","bp":"e","id":"#).number(event.id).raw("}");
        }
    }

    /// A viewer drops a slice that overlaps another on its thread, so each lane is a made-up thread.
    fn slice(&mut self, event: &Event<'_>, mut thread: ViewerThread) {
        if !event.stacked {
            let place = self.layout.place(self.timeline, event);
            thread.tid = FIRST_LANE_TID + place.lane;
            if place.is_new {
                title(&mut self.out.bytes, "thread_name", thread, &self.timeline.track_title(place.track));
            }
        }
        let timeline = self.timeline;
        let out = self.open(event, "X", thread, event.start_ns);
        microseconds(out.raw(r#","dur":"#), event.duration_ns());
        if !event.details.launched.is_empty() {
            out.raw(r#","flow_out":true,"bind_id":"#).number(timeline.flow_id(event.id));
        } else if event.kind.is_device() && event.parent != 0 {
            out.raw(r#","flow_in":true,"bind_id":"#).number(timeline.flow_id(event.parent));
        }
        self.close_with_args(event);
    }
}

impl Sink for ChromeSink<'_> {
    /// Only for `stacked` to be exact.
    const NESTED: bool = true;

    /// Of two slices with equal times, a viewer takes the first in the file for the outer one. Events come as
    /// they end, children first, so such a parent's record is moved in front of its child's.
    fn event(&mut self, event: &Event<'_>) {
        let goes_before_previous = self.previous.is_child_with_times_of(event);
        if !goes_before_previous {
            self.out.pass_on();
        }
        let appended_at = self.out.bytes.len();
        let thread = ViewerThread::of(self.timeline, event.thread);
        match event.kind {
            Kind::Mark => self.mark(event, thread),
            Kind::Counter => self.counter(event, thread),
            Kind::Task | Kind::Frame => self.async_pair(event, thread),
            _ => self.slice(event, thread),
        }
        let mut offset = appended_at;
        if goes_before_previous {
            offset = self.previous.offset;
            self.out.bytes[offset..].rotate_left(appended_at - offset);
        }
        self.arrow(event, thread);
        let Event { parent, start_ns, end_ns, .. } = *event;
        self.previous = PreviousEvent { parent, start_ns, end_ns, offset };
    }

    fn is_done(&self) -> bool {
        self.out.has_failed()
    }
}
