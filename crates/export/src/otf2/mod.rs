//! OTF2 archives. Each thread is a location, and so is each lane of what does not nest on a thread.
//!
//! The format has two files for each location, and events that overlap cannot share one. So a trace with very
//! many tasks open at once is refused.

mod definitions;
mod file;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Mutex;
use std::{fs, io};

use rangemark_trace::chunks::Input;
use rangemark_trace::text::units;
use rangemark_trace::timeline::{Layout, Options, ROCPROF_CATEGORIES, Timeline, rocprof_category};
use rangemark_trace::{Event, Findings, Kind, Sink, ThreadId, Value};

use crate::lock;
use definitions::{DOUBLE, Definitions, INT64, Location, TEXT, UINT64};
use file::{Chunked, DEFINITION_CHUNK, EVENT_CHUNK, Fields};

/// What [`write()`] puts in its folder. They may be renamed, as long as they keep one stem.
pub const FILES: [&str; 3] = ["results", "results.def", "results.otf2"];

const TIMESTAMP: u8 = 5;
const ATTRIBUTE_LIST: u8 = 6;
const ENTER: u8 = 12;
const LEAVE: u8 = 13;
const METRIC: u8 = 31;

/// An event's records must fit in a chunk.
const MAX_ARGUMENTS: usize = 1000;
/// What one sink's locations buffer between them.
const BUFFER_BYTES: usize = 16 << 20;
/// An archive may have this many lanes, or so many for each process if that is more.
const MAX_LANES: u64 = 10_000;
const MAX_LANES_PER_PROCESS: u64 = 100;

/// Writes the events, except marks, which rocprofv3 leaves out too. After an error, the folder is of no use.
pub fn write(input: Input<'_>, options: Options, folder: &Path) -> io::Result<Findings> {
    let [events, definitions, anchor] = FILES.map(|name| folder.join(name));
    fs::create_dir(&events)?;
    let mut definitions = Definitions::new(&definitions);
    let key = definitions.attribute("category", TEXT);
    let categories = ROCPROF_CATEGORIES.map(|category| {
        let (mut record, text) = (Vec::new(), definitions.string(category));
        record.record(ATTRIBUTE_LIST, |out| out.compact(&[1, key]).bytes(&[TEXT]).compact(&[text]));
        record
    });
    let timeline = Timeline::new(input.trace, options);
    let archive =
        Archive { timeline, events: &events, categories: &categories, definitions: definitions.into() };
    let findings = input.read(|| Writer::new(&archive), Writer::finish)?;
    let definitions = archive.definitions.into_inner().unwrap_or_else(|poisoned| poisoned.into_inner());
    definitions.finish(&archive.timeline, &anchor)?;
    Ok(findings)
}

struct Archive<'a> {
    timeline: Timeline<'a>,
    events: &'a Path,
    /// The attribute list for each category.
    categories: &'a [Vec<u8>],
    definitions: Mutex<Definitions>,
}

struct Open {
    about: Location,
    file: Chunked,
    now_ns: u64,
}

struct Writer<'a> {
    archive: &'a Archive<'a>,
    layout: Layout,
    /// By id: threads come first, then lanes.
    open: HashMap<u64, Open>,
    process: usize,
    regions: Vec<Option<u64>>,
    /// The records of the event in hand.
    records: Vec<u8>,
    span: (u64, u64),
    result: io::Result<()>,
}

impl<'a> Writer<'a> {
    fn new(archive: &'a Archive<'a>) -> Self {
        Self {
            archive,
            layout: Layout::in_time_order(),
            open: HashMap::new(),
            process: 0,
            regions: vec![None; archive.timeline.trace.names.len()],
            records: Vec::new(),
            span: (u64::MAX, 0),
            result: Ok(()),
        }
    }

    fn keep(&mut self, result: io::Result<()>) {
        if self.result.is_ok() {
            self.result = result;
        }
    }

    fn open(&mut self, id: u64, title: String, process: usize, is_device: bool) {
        if std::mem::replace(&mut self.process, process) != process {
            self.close_all();
        }
        let file = Chunked::new(self.archive.events.join(format!("{id}.evt")), EVENT_CHUNK);
        let about = Location { id, title, process, is_device, events: 0 };
        self.open.insert(id, Open { about, file, now_ns: 0 });
    }

    fn close(&mut self, Open { about, file, .. }: Open) {
        if self.result.is_err() {
            return;
        }
        let own_definitions =
            Chunked::new(self.archive.events.join(format!("{}.def", about.id)), DEFINITION_CHUNK);
        lock(&self.archive.definitions).locations.push(Location { events: file.events, ..about });
        self.keep(file.finish().and_then(|_| own_definitions.finish()).map(drop));
    }

    fn close_all(&mut self) {
        std::mem::take(&mut self.open).into_values().for_each(|open| self.close(open));
    }

    fn thread(&mut self, id: ThreadId) -> u64 {
        if !self.open.contains_key(&id.0.into()) {
            let thread = self.archive.timeline.trace.thread(id);
            self.open(
                id.0.into(),
                format!("{} {}", thread.name, thread.tid).trim().into(),
                thread.process,
                false,
            );
        }
        id.0.into()
    }

    fn lane(&mut self, event: &Event<'_>) -> io::Result<u64> {
        let timeline = &self.archive.timeline;
        let place = self.layout.place(timeline, event);
        let limit = MAX_LANES.max(MAX_LANES_PER_PROCESS * timeline.trace.processes.len() as u64);
        if place.lane >= limit {
            return Err(io::Error::other(format!(
                "the events that overlap need more than {} OTF2 locations, of two files each; choose fewer with \
                 --filter, --from, --to or --min-duration, or export to perfetto",
                units::count(limit)
            )));
        }
        let id = timeline.trace.threads.len() as u64 + place.lane;
        if place.is_new {
            let process = timeline.trace.thread(event.thread).process;
            self.open(id, timeline.track_title(place.track), process, event.kind.is_device());
        }
        Ok(id)
    }

    /// Writes one event, whose attributes and own record `fill` appends.
    fn emit(&mut self, location: u64, ns: u64, fill: impl FnOnce(&mut Vec<u8>) -> &mut Vec<u8>) {
        let most_buffered = (BUFFER_BYTES / self.open.len().max(64)).max(1024);
        let Some(open) = self.open.get_mut(&location) else { return };
        // A counter may bring a time of its own, and a location's must never go back.
        open.now_ns = open.now_ns.max(ns);
        self.span = (self.span.0.min(open.now_ns), self.span.1.max(open.now_ns));
        self.records.clear();
        let records = fill(self.records.bytes(&[TIMESTAMP]).bytes(&open.now_ns.to_le_bytes()));
        let result = open.file.add(records, most_buffered);
        open.file.events += 1;
        self.keep(result);
    }

    fn region(&mut self, event: &Event<'_>) -> u64 {
        let Archive { definitions, timeline, .. } = self.archive;
        let define = || lock(definitions).region(timeline.trace.name(event.name));
        *self.regions[event.name.0 as usize].get_or_insert_with(define)
    }

    fn enter(&mut self, location: u64, event: &Event<'_>) {
        let source = self.archive.timeline.trace.name(event.name).source;
        let (category, region) =
            (&self.archive.categories[rocprof_category(event.kind, source)], self.region(event));
        self.emit(location, event.start_ns, |out| out.bytes(category).bytes(&[ENTER]).compact(&[region]));
    }

    /// The arguments go here, where all are known.
    fn leave(&mut self, location: u64, event: &Event<'_>) {
        let (archive, region) = (self.archive, self.region(event));
        self.emit(location, event.end_ns, |out| {
            if event.unfinished || !event.is_bare() {
                archive.attributes(out, event);
            }
            out.bytes(&[LEAVE]).compact(&[region])
        });
    }

    fn counter(&mut self, event: &Event<'_>) {
        let Some(value) = event.details.value.as_ref().and_then(Value::as_f64) else { return };
        let class = lock(&self.archive.definitions).metric(self.archive.timeline.trace.name(event.name));
        let location = self.thread(event.thread);
        self.emit(location, event.start_ns, |out| {
            out.record(METRIC, |out| out.compact(&[class]).bytes(&[1, DOUBLE]).compact(&[value.to_bits()]))
        });
    }

    fn finish(mut self) -> io::Result<()> {
        self.close_all();
        let span = &mut lock(&self.archive.definitions).span;
        *span = (span.0.min(self.span.0), span.1.max(self.span.1));
        self.result
    }
}

impl Archive<'_> {
    fn attributes(&self, out: &mut Vec<u8>, event: &Event<'_>) {
        let facts: Vec<_> = self.timeline.facts(event).collect();
        let own = event.details.args.iter().take(MAX_ARGUMENTS);
        let own = own.map(|(key, value)| (self.timeline.trace.name(*key).text.as_str(), value));
        let all: Vec<_> = own.chain(facts.iter().map(|(key, value)| (*key, value))).collect();
        if all.is_empty() {
            return;
        }
        let mut definitions = lock(&self.definitions);
        out.record(ATTRIBUTE_LIST, |out| {
            out.compact(&[all.len() as u64]);
            for (key, value) in all {
                let (of_type, bits) = match *value {
                    Value::Int(number) => (INT64, number as u64),
                    Value::Uint(number) => (UINT64, number),
                    Value::Bool(truth) => (UINT64, truth.into()),
                    Value::Float(number) => (DOUBLE, number.to_bits()),
                    Value::Text(ref text) => (TEXT, definitions.string(text)),
                };
                out.compact(&[definitions.attribute(key, of_type)]).bytes(&[of_type]);
                if of_type == DOUBLE {
                    out.bytes(&bits.to_le_bytes())
                } else {
                    out.compact(&[bits])
                };
            }
            out
        });
    }
}

impl Sink for Writer<'_> {
    const NESTED: bool = true;

    fn begin(&mut self, range: &Event<'_>) {
        let location = self.thread(range.thread);
        self.enter(location, range);
    }

    fn event(&mut self, event: &Event<'_>) {
        match event.kind {
            _ if self.result.is_err() => {}
            _ if event.stacked => self.leave(event.thread.0.into(), event),
            Kind::Mark => {}
            // Readers of rocprofv3's archives expect nothing but enters and leaves.
            Kind::Counter if self.archive.timeline.options.like_rocprof => {}
            Kind::Counter => self.counter(event),
            _ => match self.lane(event) {
                Ok(location) => {
                    self.enter(location, event);
                    self.leave(location, event);
                }
                Err(error) => self.result = Err(error),
            },
        }
    }

    fn thread_done(&mut self, thread: ThreadId) {
        let id = self.thread(thread);
        if let Some(open) = self.open.remove(&id) {
            self.close(open);
        }
    }

    fn is_done(&self) -> bool {
        self.result.is_err()
    }
}
