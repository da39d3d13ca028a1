//! The files of the locations.
//!
//! An event is a timestamp, perhaps a list of attributes, and then an enter, a leave or a metric. An enter has
//! rocprofv3's category as its attribute, and a leave has the arguments, since only then are all known.

use std::io;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use rangemark_trace::text::units;
use rangemark_trace::timeline::{Layout, ROCPROF_CATEGORIES, Timeline, rocprof_category};
use rangemark_trace::{Event, Kind, Sink, ThreadId, Value, lock};
use rustc_hash::FxHashMap;

use super::definitions::{GlobalDefinitions, Location, LocationType, TimeBounds};
use super::encoding::{AppendFields, ChunkedFile, DEFINITION_CHUNK_BYTES, EVENT_CHUNK_BYTES, ValueType};

// The kinds of records.
const TIMESTAMP: u8 = 5;
const ATTRIBUTE_LIST: u8 = 6;
const ENTER: u8 = 12;
const LEAVE: u8 = 13;
const METRIC: u8 = 31;

/// An event's records must fit in a chunk.
const MAX_ARGUMENTS: usize = 1000;
/// What one sink's locations buffer between them, and the limits of each one's share.
const BUFFER_BYTES: usize = 16 << 20;
const MIN_LOCATION_BUFFER_BYTES: usize = 1 << 10;
const MAX_LOCATION_BUFFER_BYTES: usize = 256 << 10;
/// An archive may have this many lanes, or so many for each process if that is more.
const MAX_LANES: u64 = 10_000;
const MAX_LANES_PER_PROCESS: u64 = 100;

/// What the sinks share.
pub struct Archive<'a> {
    timeline: &'a Timeline<'a>,
    locations_folder: &'a Path,
    /// The attribute list for each of [`ROCPROF_CATEGORIES`].
    categories: Vec<Vec<u8>>,
    definitions: Mutex<GlobalDefinitions>,
}

impl<'a> Archive<'a> {
    pub fn new(timeline: &'a Timeline<'a>, locations_folder: &'a Path, definitions_file: &Path) -> Self {
        let mut definitions = GlobalDefinitions::new(definitions_file);
        let attribute = definitions.attribute("category", ValueType::String);
        let mut categories = Vec::new();
        for category in ROCPROF_CATEGORIES {
            let text = definitions.string(category);
            let mut list = Vec::new();
            list.record(ATTRIBUTE_LIST, |out| {
                out.compact(1).compact(attribute).byte(ValueType::String as u8).compact(text)
            });
            categories.push(list);
        }
        Self { timeline, locations_folder, categories, definitions: Mutex::new(definitions) }
    }

    pub fn into_definitions(self) -> GlobalDefinitions {
        self.definitions.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    fn append_arguments(&self, out: &mut Vec<u8>, event: &Event<'_>) {
        let args = &event.details.args[..event.details.args.len().min(MAX_ARGUMENTS)];
        let facts: Vec<_> = self.timeline.facts(event).collect();
        let count = args.len() + facts.len();
        if count == 0 {
            return;
        }
        let definitions = &mut *lock(&self.definitions);
        out.record(ATTRIBUTE_LIST, |out| {
            out.compact(count as u64);
            for (key, value) in args {
                append_attribute(out, definitions, &self.timeline.trace.name(*key).text, value);
            }
            for (key, value) in &facts {
                append_attribute(out, definitions, key, value);
            }
            out
        });
    }
}

fn append_attribute(out: &mut Vec<u8>, definitions: &mut GlobalDefinitions, key: &str, value: &Value) {
    let (value_type, bits) = match *value {
        Value::Int(number) => (ValueType::Int64, number as u64),
        Value::Uint(number) => (ValueType::Uint64, number),
        Value::Bool(truth) => (ValueType::Uint64, truth.into()),
        Value::Float(number) => (ValueType::Double, number.to_bits()),
        Value::Text(ref text) => (ValueType::String, definitions.string(text)),
    };
    out.compact(definitions.attribute(key, value_type)).byte(value_type as u8);
    if value_type == ValueType::Double {
        out.bytes(&bits.to_le_bytes());
    } else {
        out.compact(bits);
    }
}

struct OpenLocation {
    location: Location,
    file: ChunkedFile,
    /// The time of its last event.
    now_ns: u64,
}

pub struct Otf2Sink<'a> {
    archive: &'a Archive<'a>,
    layout: Layout,
    /// The process being read. A sink gets no events of it after those of the next.
    process: usize,
    /// Its locations, by id. A thread's is its [`ThreadId`], and those of lanes follow.
    open: FxHashMap<u64, OpenLocation>,
    /// By name, to spare the lock.
    regions: Vec<Option<u64>>,
    /// The records of the event being written.
    records: Vec<u8>,
    bounds: TimeBounds,
    result: io::Result<()>,
}

impl<'a> Otf2Sink<'a> {
    pub fn new(archive: &'a Archive<'a>) -> Self {
        Self {
            archive,
            layout: Layout::in_time_order(),
            process: 0,
            open: FxHashMap::default(),
            regions: vec![None; archive.timeline.trace.names.len()],
            records: Vec::new(),
            bounds: TimeBounds::EMPTY,
            result: Ok(()),
        }
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.close_all();
        lock(&self.archive.definitions).bounds.merge(self.bounds);
        self.result
    }

    fn open_location(&mut self, id: u64, title: String, process: usize, location_type: LocationType) {
        if process != self.process {
            self.close_all();
            self.process = process;
        }
        let file =
            ChunkedFile::new(self.archive.locations_folder.join(format!("{id}.evt")), EVENT_CHUNK_BYTES);
        let location = Location { id, title, process, location_type, events: 0 };
        self.open.insert(id, OpenLocation { location, file, now_ns: 0 });
    }

    fn close(&mut self, open: OpenLocation) {
        if self.result.is_ok() {
            self.result = self.try_close(open);
        }
    }

    fn try_close(&self, OpenLocation { mut location, file, .. }: OpenLocation) -> io::Result<()> {
        location.events = file.events;
        file.finish()?;
        let own_definitions = self.archive.locations_folder.join(format!("{}.def", location.id));
        ChunkedFile::new(own_definitions, DEFINITION_CHUNK_BYTES).finish()?;
        lock(&self.archive.definitions).locations.push(location);
        Ok(())
    }

    fn close_all(&mut self) {
        for open in std::mem::take(&mut self.open).into_values() {
            self.close(open);
        }
    }

    fn location_of_thread(&mut self, thread: ThreadId) -> u64 {
        let id = thread.0.into();
        if !self.open.contains_key(&id) {
            let thread = self.archive.timeline.trace.thread(thread);
            let title = format!("{} {}", thread.name, thread.tid);
            self.open_location(id, title.trim().into(), thread.process, LocationType::Host);
        }
        id
    }

    fn location_of_lane(&mut self, event: &Event<'_>) -> io::Result<u64> {
        let timeline = self.archive.timeline;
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
            let location_type =
                if event.kind.is_device() { LocationType::Accelerator } else { LocationType::Host };
            self.open_location(id, timeline.track_title(place.track), process, location_type);
        }
        Ok(id)
    }

    /// Writes one event, whose attributes and own record `fill` appends.
    fn emit(&mut self, location: u64, ns: u64, fill: impl FnOnce(&mut Vec<u8>) -> &mut Vec<u8>) {
        let share = BUFFER_BYTES / self.open.len().max(1);
        let Some(open) = self.open.get_mut(&location) else { return };
        // A counter may bring a time of its own, and a location's must never go back.
        open.now_ns = open.now_ns.max(ns);
        self.bounds.add(open.now_ns);
        self.records.clear();
        fill(self.records.byte(TIMESTAMP).bytes(&open.now_ns.to_le_bytes()));
        if self.result.is_ok() {
            let max_buffered = share.clamp(MIN_LOCATION_BUFFER_BYTES, MAX_LOCATION_BUFFER_BYTES);
            self.result = open.file.add(&self.records, max_buffered);
            open.file.events += 1;
        }
    }

    fn region(&mut self, event: &Event<'_>) -> u64 {
        let Archive { definitions, timeline, .. } = self.archive;
        let define = || lock(definitions).region(timeline.trace.name(event.name));
        *self.regions[event.name.0 as usize].get_or_insert_with(define)
    }

    fn enter(&mut self, location: u64, event: &Event<'_>) {
        let source = self.archive.timeline.trace.name(event.name).source;
        let category = &self.archive.categories[rocprof_category(event.kind, source)];
        let region = self.region(event);
        self.emit(location, event.start_ns, |out| out.bytes(category).byte(ENTER).compact(region));
    }

    fn leave(&mut self, location: u64, event: &Event<'_>) {
        let archive = self.archive;
        let region = self.region(event);
        self.emit(location, event.end_ns, |out| {
            if event.unfinished || !event.is_bare() {
                archive.append_arguments(out, event);
            }
            out.byte(LEAVE).compact(region)
        });
    }

    fn counter(&mut self, event: &Event<'_>) {
        let Some(value) = event.details.value.as_ref().and_then(Value::as_f64) else { return };
        let class = lock(&self.archive.definitions).metric(self.archive.timeline.trace.name(event.name));
        let location = self.location_of_thread(event.thread);
        self.emit(location, event.start_ns, |out| {
            out.record(METRIC, |out| {
                out.compact(class).byte(1).byte(ValueType::Double as u8).compact(value.to_bits())
            })
        });
    }
}

impl Sink for Otf2Sink<'_> {
    const NESTED: bool = true;

    fn begin(&mut self, range: &Event<'_>) {
        let location = self.location_of_thread(range.thread);
        self.enter(location, range);
    }

    fn event(&mut self, event: &Event<'_>) {
        if self.result.is_err() {
            return;
        }
        if event.stacked {
            return self.leave(event.thread.0.into(), event);
        }
        match event.kind {
            Kind::Mark => {}
            // Readers of rocprofv3's archives expect nothing but enters and leaves.
            Kind::Counter if self.archive.timeline.options.like_rocprof => {}
            Kind::Counter => self.counter(event),
            _ => match self.location_of_lane(event) {
                Ok(location) => {
                    self.enter(location, event);
                    self.leave(location, event);
                }
                Err(error) => self.result = Err(error),
            },
        }
    }

    /// A thread with no events is a location too.
    fn thread_done(&mut self, thread: ThreadId) {
        let id = self.location_of_thread(thread);
        if let Some(open) = self.open.remove(&id) {
            self.close(open);
        }
    }

    fn is_done(&self) -> bool {
        self.result.is_err()
    }
}
