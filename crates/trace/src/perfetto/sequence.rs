//! One sink's packets, which share their interned names.
//!
//! Perfetto sorts packets by time, and keeps the file's order among equal times. So a range's begin can
//! wait until its end, when its arguments and arrows are known, unless something inside starts with it.

use std::io;

use rangemark_format::Kind;

use super::proto::{Message, annotation, event, interned, legacy, packet, track};
use super::track_id::{TrackId, describe_track};
use crate::chunks::{Chunks, Deliver};
use crate::maps::NumberMap;
use crate::model::{Event, NameId, Site, ThreadId, Value};
use crate::sink::Sink;
use crate::timeline::{Layout, ROCPROF_CATEGORIES, Timeline, Track, rocprof_category};

/// A range that the sink has been told of, and that has not ended.
#[derive(Clone, Copy)]
struct PendingBegin {
    start_ns: u64,
    name: NameId,
    kind: Kind,
    is_written: bool,
}

pub(super) struct Sequence<'a> {
    timeline: &'a Timeline<'a>,
    id: u64,
    out: Chunks<'a>,
    layout: Layout,
    /// By thread, outermost first.
    stacks: Vec<Vec<PendingBegin>>,
    /// What this sequence has defined so far.
    known_names: Vec<bool>,
    known_categories: Vec<bool>,
    known_counters: NumberMap,
}

impl<'a> Sequence<'a> {
    pub fn new(timeline: &'a Timeline<'a>, id: u64, deliver: Deliver<'a>) -> Self {
        let mut out = Chunks::new(deliver);
        out.bytes.packet(|packet| {
            packet.uint(packet::SEQUENCE, id);
            packet.uint(packet::SEQUENCE_FLAGS, packet::STATE_CLEARED);
        });
        Self {
            timeline,
            id,
            out,
            layout: Layout::default(),
            stacks: vec![Vec::new(); timeline.trace.threads.len()],
            known_names: vec![false; timeline.trace.names.len()],
            known_categories: vec![false; timeline.domains.len().max(ROCPROF_CATEGORIES.len())],
            known_counters: NumberMap::default(),
        }
    }

    pub fn finish(self) -> io::Result<()> {
        self.out.finish()
    }

    #[inline(always)]
    fn write_event(&mut self, event_type: u64, track: u64, ns: u64, fill: impl FnOnce(&mut Vec<u8>)) {
        self.out.bytes.packet(|packet| {
            packet.uint(packet::TIMESTAMP, ns);
            packet.uint(packet::SEQUENCE, self.id);
            packet.message(packet::TRACK_EVENT, |event| {
                event.uint(event::TYPE, event_type);
                event.uint(event::TRACK, track);
                fill(event);
            });
        });
    }

    /// Defines a text in one of the sequence's tables. A source location has the site too.
    #[cold]
    fn intern(&mut self, table: u32, index: usize, text: &str, site: Option<&Site>) {
        self.out.bytes.packet(|packet| {
            packet.uint(packet::SEQUENCE, self.id);
            packet.message(packet::INTERNED_DATA, |data| {
                data.message(table, |entry| {
                    entry.uint(interned::ID, index as u64 + 1);
                    entry.text(interned::TEXT, text);
                    if let Some(site) = site {
                        entry.text(interned::FUNCTION, &site.module);
                        entry.uint(interned::LINE, site.line.into());
                    }
                });
            });
        });
    }

    /// A begin or an instant, with the details of `whole` if it is given.
    fn write_start(&mut self, event_type: u64, track: u64, begin: PendingBegin, whole: Option<&Event<'_>>) {
        let timeline = self.timeline;
        let index = begin.name.0 as usize;
        let name = timeline.trace.name(begin.name);
        if !self.known_names[index] {
            self.known_names[index] = true;
            self.intern(interned::NAME, index, &name.text, None);
            if let Some(site) = &name.site {
                self.intern(interned::SOURCE_LOCATION, index, &site.file, Some(site));
            }
        }
        let (category, categories) = if timeline.options.like_rocprof {
            (rocprof_category(begin.kind, name.source), &ROCPROF_CATEGORIES[..])
        } else {
            (timeline.domain_of(begin.name) as usize, &timeline.domains[..])
        };
        if !self.known_categories[category] {
            self.known_categories[category] = true;
            self.intern(interned::CATEGORY, category, categories[category], None);
        }
        self.write_event(event_type, track, begin.start_ns, |event| {
            event.uint(event::NAME, index as u64 + 1);
            event.uint(event::CATEGORY, category as u64 + 1);
            if name.site.is_some() {
                event.uint(event::SOURCE_LOCATION, index as u64 + 1);
            }
            if let Some(whole) = whole {
                write_details(event, timeline, whole);
            }
        });
    }

    /// An arrow from its cause to an event whose begin has been written, and whose end has not.
    #[inline(always)]
    fn write_arrow(&mut self, track: u64, to: &Event<'_>) {
        let Some((thread, from_ns)) = to.arrow_from() else { return };
        for (phase, track, ns) in
            [(b's', TrackId::Thread(thread).uuid(), from_ns), (b'f', track, to.start_ns)]
        {
            self.write_event(0, track, ns, |event| {
                event.message(event::LEGACY, |flow| {
                    flow.uint(legacy::PHASE, phase.into());
                    flow.uint(legacy::ID, to.id);
                    flow.uint(legacy::BINDS_TO_ENCLOSING, 1);
                });
            });
        }
    }

    /// An end, with the details of `whole` if its begin had to go without.
    fn write_end(&mut self, track: u64, ns: u64, whole: Option<&Event<'_>>) {
        let timeline = self.timeline;
        self.write_event(event::END, track, ns, |event| {
            if let Some(whole) = whole {
                write_details(event, timeline, whole);
            }
        });
    }

    /// Writes the begins of the open ranges that started at `ns`, as something inside them does.
    fn write_begins_at(&mut self, thread: ThreadId, ns: u64) {
        let stack = &self.stacks[thread.0 as usize];
        let mut first = stack.len();
        while first > 0 && stack[first - 1].start_ns == ns && !stack[first - 1].is_written {
            first -= 1;
        }
        for index in first..stack.len() {
            let begin = &mut self.stacks[thread.0 as usize][index];
            begin.is_written = true;
            let begin = *begin;
            self.write_start(event::BEGIN, TrackId::Thread(thread).uuid(), begin, None);
        }
    }

    fn stacked(&mut self, range: &Event<'_>) {
        let track = TrackId::Thread(range.thread).uuid();
        let Some(begin) = self.stacks[range.thread.0 as usize].pop() else { return };
        if !begin.is_written {
            self.write_begins_at(range.thread, range.start_ns);
            self.write_start(event::BEGIN, track, begin, Some(range));
        }
        self.write_arrow(track, range);
        self.write_end(track, range.end_ns, if begin.is_written { Some(range) } else { None });
    }

    fn mark(&mut self, mark: &Event<'_>) {
        self.write_begins_at(mark.thread, mark.start_ns);
        self.write_start(
            event::INSTANT,
            TrackId::Thread(mark.thread).uuid(),
            PendingBegin::of(mark),
            Some(mark),
        );
    }

    fn counter(&mut self, counter: &Event<'_>) {
        let trace = self.timeline.trace;
        let process = trace.thread(counter.thread).process;
        let uuid = TrackId::Counter(process, counter.name).uuid();
        if self.known_counters.insert([uuid, 0], 0).is_none() {
            describe_track(&mut self.out.bytes, uuid, &|track| {
                track.text(track::NAME, &trace.name(counter.name).text);
                track.uint(track::PARENT, TrackId::Process(process).uuid());
                track.message(track::COUNTER, |_| {});
            });
        }
        let Some(value) = &counter.details.value else { return };
        let Some(float) = value.as_f64() else { return };
        // A plot has no place for NaN or infinity.
        if float.is_finite() {
            self.write_event(event::COUNTER, uuid, counter.start_ns, |event| match *value {
                Value::Int(number) => event.uint(event::INT_VALUE, number as u64),
                _ => event.fixed(event::FLOAT_VALUE, float.to_bits()),
            });
        }
    }

    fn in_lane(&mut self, whole: &Event<'_>) {
        let timeline = self.timeline;
        let place = self.layout.place(timeline, whole);
        let uuid = TrackId::Lane(place.lane).uuid();
        if place.is_new {
            let parent = match place.track {
                Track::Beside(thread) => TrackId::Thread(thread),
                _ => TrackId::Process(timeline.trace.thread(whole.thread).process),
            };
            // Siblings with one name are drawn as one row.
            describe_track(&mut self.out.bytes, uuid, &|track| {
                track.text(track::NAME, &timeline.track_title(place.track));
                track.uint(track::PARENT, parent.uuid());
            });
        }
        self.write_start(event::BEGIN, uuid, PendingBegin::of(whole), Some(whole));
        self.write_arrow(uuid, whole);
        self.write_end(uuid, whole.end_ns, None);
    }
}

impl PendingBegin {
    #[inline(always)]
    fn of(event: &Event<'_>) -> Self {
        Self { start_ns: event.start_ns, name: event.name, kind: event.kind, is_written: false }
    }
}

impl Sink for Sequence<'_> {
    const NESTED: bool = true;

    #[inline(always)]
    fn begin(&mut self, range: &Event<'_>) {
        self.stacks[range.thread.0 as usize].push(PendingBegin::of(range));
    }

    #[inline(never)]
    fn event(&mut self, event: &Event<'_>) {
        match event.kind {
            _ if event.stacked => self.stacked(event),
            Kind::Mark => self.mark(event),
            Kind::Counter => self.counter(event),
            _ => self.in_lane(event),
        }
        self.out.pass_on();
    }

    fn thread_done(&mut self, thread: ThreadId) {
        self.stacks[thread.0 as usize] = Vec::new();
    }

    fn is_done(&self) -> bool {
        self.out.has_failed()
    }
}

/// Arguments and arrows. A task shares one flow with its polls, so arrows lead from it through each in turn.
fn write_details(bytes: &mut Vec<u8>, timeline: &Timeline<'_>, whole: &Event<'_>) {
    if whole.is_bare() && !whole.unfinished {
        return;
    }
    let details = whole.details;
    for (key, value) in &details.args {
        write_argument(bytes, &timeline.trace.name(*key).text, value);
    }
    for (key, value) in timeline.facts(whole) {
        write_argument(bytes, key, &value);
    }
    for &work in &details.launched {
        bytes.fixed(event::FLOW, timeline.flow_id(work));
    }
    if let Some(task) = details.task {
        bytes.fixed(event::FLOW, timeline.flow_id(task));
    }
    if details.polls > 0 {
        bytes.fixed(event::FLOW, timeline.flow_id(whole.id));
    }
    if whole.kind.is_device() && whole.parent != 0 {
        bytes.fixed(event::FLOW_END, timeline.flow_id(whole.id));
    }
}

fn write_argument(bytes: &mut Vec<u8>, key: &str, value: &Value) {
    bytes.message(event::ANNOTATION, |entry| {
        entry.text(annotation::NAME, key);
        match *value {
            Value::Int(number) => entry.uint(annotation::INT, number as u64),
            Value::Uint(number) if i64::try_from(number).is_ok() => entry.uint(annotation::INT, number),
            Value::Float(number) if number.is_finite() => entry.fixed(annotation::FLOAT, number.to_bits()),
            Value::Bool(truth) => entry.uint(annotation::BOOL, truth.into()),
            Value::Text(ref text) => entry.text(annotation::TEXT, text),
            // Perfetto would show these as negative, or as nothing.
            Value::Uint(_) | Value::Float(_) => entry.text(annotation::TEXT, &format!("{value}")),
        }
    });
}
