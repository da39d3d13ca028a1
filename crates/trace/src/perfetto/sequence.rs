//! One sink's packets, which share their interned names.
//!
//! Perfetto sorts packets by time, and keeps the file's order among equal times. So a range's begin can
//! wait until its end, when its arguments and arrows are known, unless something inside starts with it.

use std::collections::HashSet;
use std::io;

use super::proto::{Message, annotation, event, interned, packet, track};
use super::{Uuid, describe_track};
use crate::chunks::{Chunks, Deliver};
use crate::timeline::{Layout, ROCPROF_CATEGORIES, Timeline, Track, rocprof_category};
use crate::{Event, Kind, NameId, Sink, ThreadId, Value};

/// The flag that lets a sequence intern.
const STATE_CLEARED: u64 = 1;

#[derive(Clone, Copy)]
struct Open {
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
    /// By thread.
    stacks: Vec<Vec<Open>>,
    known_names: Vec<bool>,
    known_categories: Vec<bool>,
    known_counters: HashSet<u64>,
}

impl<'a> Sequence<'a> {
    pub fn new(timeline: &'a Timeline<'a>, id: u64, deliver: Deliver<'a>) -> Self {
        let mut out = Chunks::new(deliver);
        out.bytes.packet(|packet| {
            packet.uint(packet::SEQUENCE, id);
            packet.uint(packet::SEQUENCE_FLAGS, STATE_CLEARED);
        });
        Self {
            timeline,
            id,
            out,
            layout: Layout::default(),
            stacks: vec![Vec::new(); timeline.trace.threads.len()],
            known_names: vec![false; timeline.trace.names.len()],
            known_categories: vec![false; timeline.domains.len().max(ROCPROF_CATEGORIES.len())],
            known_counters: HashSet::new(),
        }
    }

    pub fn finish(self) -> io::Result<()> {
        self.out.finish()
    }

    #[inline(always)]
    fn event_packet(&mut self, what: u64, track: u64, ns: u64, fill: impl FnOnce(&mut Vec<u8>)) {
        self.out.bytes.packet(|packet| {
            packet.uint(packet::TIMESTAMP, ns);
            packet.uint(packet::SEQUENCE, self.id);
            packet.message(packet::TRACK_EVENT, |event| {
                event.uint(event::TYPE, what);
                event.uint(event::TRACK, track);
                fill(event);
            });
        });
    }

    #[cold]
    fn intern(&mut self, table: u32, index: usize, text: &str, more: impl FnOnce(&mut Vec<u8>)) {
        self.out.bytes.packet(|packet| {
            packet.uint(packet::SEQUENCE, self.id);
            packet.message(packet::INTERNED_DATA, |data| {
                data.message(table, |entry| {
                    entry.uint(interned::ID, index as u64 + 1);
                    entry.text(interned::TEXT, text);
                    more(entry);
                });
            });
        });
    }

    /// A begin or an instant, with the details of `whole` if it is given.
    #[inline(always)]
    fn named(&mut self, what: u64, track: u64, open: Open, whole: Option<&Event<'_>>) {
        let (timeline, index) = (self.timeline, open.name.0 as usize);
        let name = timeline.trace.name(open.name);
        if !std::mem::replace(&mut self.known_names[index], true) {
            self.intern(interned::NAME, index, &name.text, |_| {});
            if let Some(site) = &name.site {
                self.intern(interned::SOURCE_LOCATION, index, &site.file, |entry| {
                    entry.text(interned::FUNCTION, &site.module);
                    entry.uint(interned::LINE, site.line.into());
                });
            }
        }
        let (category, categories) = match timeline.options.like_rocprof {
            true => (rocprof_category(open.kind, name.source), &ROCPROF_CATEGORIES[..]),
            false => (timeline.domain_of(open.name) as usize, &timeline.domains[..]),
        };
        if !std::mem::replace(&mut self.known_categories[category], true) {
            self.intern(interned::CATEGORY, category, categories[category], |_| {});
        }
        self.event_packet(what, track, open.start_ns, |event| {
            event.uint(event::NAME, index as u64 + 1);
            event.uint(event::CATEGORY, category as u64 + 1);
            if name.site.is_some() {
                event.uint(event::SOURCE_LOCATION, index as u64 + 1);
            }
            if let Some(whole) = whole.filter(|whole| whole.unfinished || !whole.is_bare()) {
                details(event, timeline, whole);
            }
        });
    }

    /// Writes the begins of the open ranges that started at `ns`, as something inside them does.
    #[inline(always)]
    fn write_begins_at(&mut self, thread: ThreadId, ns: u64) {
        let waits = |open: &Open| open.start_ns == ns && !open.is_written;
        let stack = &self.stacks[thread.0 as usize];
        if stack.last().is_some_and(waits) {
            for index in stack.len() - stack.iter().rev().take_while(|open| waits(open)).count()..stack.len()
            {
                self.write_early(thread, index);
            }
        }
    }

    #[cold]
    fn write_early(&mut self, thread: ThreadId, index: usize) {
        let open = &mut self.stacks[thread.0 as usize][index];
        open.is_written = true;
        let open = *open;
        self.named(event::BEGIN, Uuid::Thread(thread).get(), open, None);
    }

    #[inline(always)]
    fn stacked(&mut self, range: &Event<'_>) {
        let (timeline, track) = (self.timeline, Uuid::Thread(range.thread).get());
        let Some(open) = self.stacks[range.thread.0 as usize].pop() else { return };
        if open.is_written {
            return self
                .event_packet(event::END, track, range.end_ns, |event| details(event, timeline, range));
        }
        self.write_begins_at(range.thread, range.start_ns);
        self.named(event::BEGIN, track, open, Some(range));
        self.event_packet(event::END, track, range.end_ns, |_| {});
    }

    fn mark(&mut self, mark: &Event<'_>) {
        self.write_begins_at(mark.thread, mark.start_ns);
        self.named(event::INSTANT, Uuid::Thread(mark.thread).get(), Open::of(mark), Some(mark));
    }

    fn counter(&mut self, counter: &Event<'_>) {
        let trace = self.timeline.trace;
        let process = trace.thread(counter.thread).process;
        let uuid = Uuid::Counter(process, counter.name).get();
        if self.known_counters.insert(uuid) {
            describe_track(&mut self.out.bytes, uuid, |track| {
                track.text(track::NAME, &trace.name(counter.name).text);
                track.uint(track::PARENT, Uuid::Process(process).get());
                track.message(track::COUNTER, |_| {});
            });
        }
        let value = counter.details.value.as_ref();
        // A plot has no place for NaN or infinity.
        if let Some(float) = value.and_then(Value::as_f64).filter(|float| float.is_finite()) {
            self.event_packet(event::COUNTER, uuid, counter.start_ns, |event| match value {
                Some(&Value::Int(number)) => event.uint(event::INT_VALUE, number as u64),
                _ => event.fixed(event::FLOAT_VALUE, float.to_bits()),
            });
        }
    }

    fn in_lane(&mut self, whole: &Event<'_>) {
        let timeline = self.timeline;
        let place = self.layout.place(timeline, whole);
        let uuid = Uuid::Lane(place.lane).get();
        if place.is_new {
            let parent = match place.track {
                Track::Beside(thread) => Uuid::Thread(thread),
                _ => Uuid::Process(timeline.trace.thread(whole.thread).process),
            };
            // Siblings with one name are drawn as one row.
            describe_track(&mut self.out.bytes, uuid, |track| {
                track.text(track::NAME, timeline.track_title(place.track));
                track.uint(track::PARENT, parent.get());
            });
        }
        self.named(event::BEGIN, uuid, Open::of(whole), Some(whole));
        self.event_packet(event::END, uuid, whole.end_ns, |_| {});
    }
}

impl Open {
    #[inline(always)]
    fn of(event: &Event<'_>) -> Self {
        Self { start_ns: event.start_ns, name: event.name, kind: event.kind, is_written: false }
    }
}

impl Sink for Sequence<'_> {
    const NESTED: bool = true;

    #[inline(always)]
    fn begin(&mut self, range: &Event<'_>) {
        self.stacks[range.thread.0 as usize].push(Open::of(range));
    }

    #[inline]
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
#[inline(never)]
fn details(bytes: &mut Vec<u8>, timeline: &Timeline<'_>, whole: &Event<'_>) {
    let details = whole.details;
    for (key, value) in &details.args {
        argument(bytes, &timeline.trace.name(*key).text, value);
    }
    for (key, value) in timeline.facts(whole) {
        argument(bytes, key, &value);
    }
    let own_polls = (details.polls > 0).then_some(whole.id);
    for flow in details.launched.iter().copied().chain(details.task).chain(own_polls) {
        bytes.fixed(event::FLOW, flow);
    }
    if whole.kind.is_device() && whole.parent != 0 {
        bytes.fixed(event::FLOW_END, whole.id);
    }
}

fn argument(bytes: &mut Vec<u8>, key: &str, value: &Value) {
    bytes.message(event::ANNOTATION, |entry| {
        entry.text(annotation::NAME, key);
        match *value {
            Value::Int(number) => entry.uint(annotation::INT, number as u64),
            Value::Uint(number) if i64::try_from(number).is_ok() => entry.uint(annotation::INT, number),
            Value::Float(number) if number.is_finite() => entry.fixed(annotation::FLOAT, number.to_bits()),
            Value::Bool(truth) => entry.uint(annotation::BOOL, truth.into()),
            Value::Text(ref text) => entry.text(annotation::TEXT, &**text),
            // Perfetto would show these as negative, or as nothing.
            Value::Uint(_) | Value::Float(_) => entry.text(annotation::TEXT, value.to_string()),
        }
    });
}
