//! The global definitions. Each is written when it is first needed, so after all that it refers to.

use std::path::Path;
use std::{fs, io};

use rangemark_trace::sys::FileAt;
use rangemark_trace::timeline::Timeline;
use rangemark_trace::{Name, Source};
use rustc_hash::FxHashMap;

use super::encoding::{
    self, AppendFields, CHUNK_HEADER_BYTES, ChunkedFile, DEFINITION_CHUNK_BYTES, UNDEFINED, ValueType,
};

/// Arguments may have any number of texts. Past this many, one may be defined twice.
const MAX_REMEMBERED_STRINGS: usize = 1 << 15;
const BUFFER_BYTES: usize = 64 << 10;

/// Each kind has ids of its own, from 0.
#[derive(Clone, Copy)]
enum DefinitionKind {
    Clock = 5,
    String = 10,
    Attribute = 11,
    SystemNode = 12,
    LocationGroup = 13,
    Location = 14,
    Region = 15,
    MetricMember = 19,
    MetricClass = 20,
}

/// What tells a definition from the others. The `u64`s are the ids of strings.
#[derive(PartialEq, Eq, Hash)]
enum DefinitionKey {
    Attribute { name: u64, value_type: ValueType },
    Region { name: u64, domain: u64 },
    Metric { name: u64, domain: u64 },
    SystemNode { name: u64, class: u64 },
    LocationGroup { process: usize, location_type: LocationType },
}

/// The type of a location, and that of its group.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum LocationType {
    Host = 1,
    Accelerator = 2,
}

/// A thread or a lane.
pub struct Location {
    pub id: u64,
    pub title: String,
    pub process: usize,
    pub location_type: LocationType,
    pub events: u64,
}

/// The first and the last time of any event.
#[derive(Clone, Copy)]
pub struct TimeBounds {
    first_ns: u64,
    last_ns: u64,
}

impl TimeBounds {
    pub const EMPTY: Self = Self { first_ns: u64::MAX, last_ns: 0 };

    pub fn add(&mut self, ns: u64) {
        self.merge(Self { first_ns: ns, last_ns: ns });
    }

    pub fn merge(&mut self, other: Self) {
        self.first_ns = self.first_ns.min(other.first_ns);
        self.last_ns = self.last_ns.max(other.last_ns);
    }
}

pub struct GlobalDefinitions {
    file: ChunkedFile,
    /// By kind, how many have been written.
    counts: [u64; DefinitionKind::MetricClass as usize + 1],
    strings: FxHashMap<String, u64>,
    ids: FxHashMap<DefinitionKey, u64>,
    /// Those whose events have been written.
    pub locations: Vec<Location>,
    pub bounds: TimeBounds,
    /// The first error, which [`finish`](Self::finish) returns.
    result: io::Result<()>,
}

/// It is the first record, and has one size whatever the times, so that they can be filled in at the end.
fn clock_record(first_ns: u64, length_ns: u64, wall_ns: u64) -> Vec<u8> {
    const TICKS_PER_SECOND: u64 = 1_000_000_000;
    let mut record = Vec::new();
    record.record(DefinitionKind::Clock as u8, |out| {
        for field in [TICKS_PER_SECOND, first_ns, length_ns, wall_ns] {
            out.byte(8).bytes(&field.to_le_bytes());
        }
        out
    });
    record
}

impl GlobalDefinitions {
    pub fn new(path: &Path) -> Self {
        let mut definitions = Self {
            file: ChunkedFile::new(path.into(), DEFINITION_CHUNK_BYTES),
            counts: Default::default(),
            strings: FxHashMap::default(),
            ids: FxHashMap::default(),
            locations: Vec::new(),
            bounds: TimeBounds::EMPTY,
            result: Ok(()),
        };
        definitions.add(DefinitionKind::Clock, &clock_record(0, 0, 0));
        definitions
    }

    fn add(&mut self, kind: DefinitionKind, record: &[u8]) {
        self.counts[kind as usize] += 1;
        if self.result.is_ok() {
            self.result = self.file.add(record, BUFFER_BYTES);
        }
    }

    /// Writes a definition with the next id of its kind, and gives that id.
    fn define(&mut self, kind: DefinitionKind, fill: impl FnOnce(&mut Vec<u8>) -> &mut Vec<u8>) -> u64 {
        let id = self.counts[kind as usize];
        self.add(kind, Vec::new().record(kind as u8, |out| fill(out.compact(id))));
        id
    }

    /// The id of the definition with this key, which `define` writes if it is new.
    fn once(&mut self, key: DefinitionKey, define: impl FnOnce(&mut Self) -> u64) -> u64 {
        if let Some(&id) = self.ids.get(&key) {
            return id;
        }
        let id = define(self);
        self.ids.insert(key, id);
        id
    }

    pub fn string(&mut self, text: &str) -> u64 {
        self.intern(text, self.strings.len() < MAX_REMEMBERED_STRINGS)
    }

    /// A string that keeps its id however many others there are, as one in a [`DefinitionKey`] must.
    fn key_string(&mut self, text: &str) -> u64 {
        self.intern(text, true)
    }

    fn intern(&mut self, text: &str, remember: bool) -> u64 {
        if let Some(&id) = self.strings.get(text) {
            return id;
        }
        let escaped = text.replace('\0', "\\x00");
        let id = self.define(DefinitionKind::String, |out| out.bytes(escaped.as_bytes()).byte(0));
        if remember {
            self.strings.insert(text.into(), id);
        }
        id
    }

    pub fn attribute(&mut self, name: &str, value_type: ValueType) -> u64 {
        let name = self.key_string(name);
        self.once(DefinitionKey::Attribute { name, value_type }, |this| {
            let description = this.key_string("");
            this.define(DefinitionKind::Attribute, |out| {
                out.compact(name).byte(value_type as u8).compact(description)
            })
        })
    }

    /// A region's description is its domain.
    pub fn region(&mut self, name: &Name) -> u64 {
        const NO_LEGACY_TYPE: u8 = 0;
        const ROLE_FUNCTION: u8 = 1;
        const PARADIGM_USER: u8 = 1;
        const PARADIGM_CUDA: u8 = 5;
        const PARADIGM_HIP: u8 = 23;
        const NO_FLAGS: u64 = 0;
        let text = self.key_string(&name.text);
        let domain = self.key_string(&name.domain);
        self.once(DefinitionKey::Region { name: text, domain }, |this| {
            let canonical = match &name.mangled {
                Some(mangled) => this.string(mangled),
                None => text,
            };
            let site = name.site.clone().unwrap_or_default();
            let file = this.string(&site.file);
            let line = site.line.into();
            let paradigm = match name.source {
                Source::Cuda => PARADIGM_CUDA,
                Source::Hip | Source::Hsa => PARADIGM_HIP,
                _ => PARADIGM_USER,
            };
            this.define(DefinitionKind::Region, |out| {
                out.compact(text).compact(domain).byte(NO_LEGACY_TYPE);
                out.compact(file).compact(line).compact(line);
                out.compact(canonical).byte(ROLE_FUNCTION).byte(paradigm).compact(NO_FLAGS)
            })
        })
    }

    /// A class of one member, whose values are doubles that hold at a point in time.
    pub fn metric(&mut self, name: &Name) -> u64 {
        const TYPE_OTHER: u8 = 0;
        const MODE_ABSOLUTE_POINT: u8 = 17;
        const BASE_DECIMAL: u8 = 1;
        const EXPONENT: u64 = 0;
        const MEMBERS: u8 = 1;
        const ASYNCHRONOUS: u8 = 2;
        const RECORDER_CPU: u8 = 2;
        let text = self.key_string(&name.text);
        let domain = self.key_string(&name.domain);
        self.once(DefinitionKey::Metric { name: text, domain }, |this| {
            let unit = this.key_string("");
            let member = this.define(DefinitionKind::MetricMember, |out| {
                out.compact(text).compact(domain).byte(TYPE_OTHER).byte(MODE_ABSOLUTE_POINT);
                out.byte(ValueType::Double as u8).byte(BASE_DECIMAL).compact(EXPONENT).compact(unit)
            });
            this.define(DefinitionKind::MetricClass, |out| {
                out.byte(MEMBERS).compact(member).byte(ASYNCHRONOUS).byte(RECORDER_CPU)
            })
        })
    }

    fn system_node(&mut self, name: &str, class: &str, parent: u64) -> u64 {
        let name = self.key_string(name);
        let class = self.key_string(class);
        self.once(DefinitionKey::SystemNode { name, class }, |this| {
            this.define(DefinitionKind::SystemNode, |out| out.compact(name).compact(class).compact(parent))
        })
    }

    /// A process, or the devices that it used.
    fn location_group(&mut self, timeline: &Timeline<'_>, index: usize, location_type: LocationType) -> u64 {
        self.once(DefinitionKey::LocationGroup { process: index, location_type }, |this| {
            let process = &timeline.trace.processes[index];
            let root = this.system_node("system", "machine", UNDEFINED);
            let node = this.system_node(&process.host, "node", root);
            let mut title = format!("{} {}", timeline.process_title(index), process.pid);
            let mut creator = UNDEFINED;
            if location_type == LocationType::Accelerator {
                title += ", devices";
                creator = this.location_group(timeline, index, LocationType::Host);
            }
            let title = this.string(&title);
            this.define(DefinitionKind::LocationGroup, |out| {
                out.compact(title).byte(location_type as u8).compact(node).compact(creator)
            })
        })
    }

    /// Unlike other definitions, a location has its id already, which is in the names of its files.
    fn location(&mut self, timeline: &Timeline<'_>, location: &Location) {
        let title = self.string(&location.title);
        let group = self.location_group(timeline, location.process, location.location_type);
        let mut record = Vec::new();
        record.record(DefinitionKind::Location as u8, |out| {
            out.compact(location.id).compact(title).byte(location.location_type as u8);
            out.compact(location.events).compact(group)
        });
        self.add(DefinitionKind::Location, &record);
    }

    /// Writes the locations, the clock, and then the anchor file.
    pub fn finish(mut self, timeline: &Timeline<'_>, anchor_file: &Path) -> io::Result<()> {
        let mut locations = std::mem::take(&mut self.locations);
        locations.sort_by_key(|location| location.id);
        for location in &locations {
            self.location(timeline, location);
        }
        self.result?;
        let file = self.file.finish()?;

        // With no events, both are 0.
        let last_ns = self.bounds.last_ns;
        let first_ns = self.bounds.first_ns.min(last_ns);
        let wall_ns = timeline.trace.boot_moment_ns.map_or(UNDEFINED, |moment| moment.wrapping_add(first_ns));
        file.write_all_at(&clock_record(first_ns, last_ns - first_ns, wall_ns), CHUNK_HEADER_BYTES)?;
        fs::write(anchor_file, encoding::anchor(locations.len() as u64, self.counts.iter().sum()))
    }
}
