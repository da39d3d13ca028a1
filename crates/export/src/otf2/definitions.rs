//! The global definitions, written as they are first needed, and the anchor file.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::{fs, io};

use rangemark_trace::timeline::Timeline;
use rangemark_trace::{Name, Source};

use super::file::{CHUNK_HEAD, CHUNK_MAGIC, Chunked, DEFINITION_CHUNK, EVENT_CHUNK, Fields, UNDEFINED};

const CLOCK: u8 = 5;
const STRING: u8 = 10;
const ATTRIBUTE: u8 = 11;
const SYSTEM_NODE: u8 = 12;
const LOCATION_GROUP: u8 = 13;
const LOCATION: u8 = 14;
const REGION: u8 = 15;
const METRIC_MEMBER: u8 = 19;
const METRIC_CLASS: u8 = 20;

/// The types of values.
pub const UINT64: u8 = 4;
pub const INT64: u8 = 8;
pub const DOUBLE: u8 = 10;
pub const TEXT: u8 = 11;

/// The types of locations, and of their groups.
const HOST: u8 = 1;
const ACCELERATOR: u8 = 2;

/// Arguments may have any number of texts. Past this many, one may be defined twice.
const MAX_REMEMBERED: usize = 1 << 15;

/// A thread or a lane whose events have been written.
pub struct Location {
    pub id: u64,
    pub title: String,
    pub process: usize,
    pub is_device: bool,
    pub events: u64,
}

pub struct Definitions {
    file: Chunked,
    /// By kind, how many have been written.
    counts: [u64; 32],
    strings: HashMap<String, u64>,
    named: HashMap<(u8, u64, u64), u64>,
    pub locations: Vec<Location>,
    /// The first and last time of any event.
    pub span: (u64, u64),
    result: io::Result<()>,
}

/// Of one size whatever the times, so that it can be filled in at the end.
fn clock(first_ns: u64, length_ns: u64, wall_ns: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    let fields = [1_000_000_000, first_ns, length_ns, wall_ns];
    bytes.record(CLOCK, |out| {
        fields.iter().fold(out, |out, field| out.bytes(&[8]).bytes(&field.to_le_bytes()))
    });
    bytes
}

impl Definitions {
    pub fn new(path: &Path) -> Self {
        let mut file = Chunked::new(path.into(), DEFINITION_CHUNK);
        let (result, mut counts) = (file.add(&clock(0, 0, 0), usize::MAX), [0; 32]);
        counts[usize::from(CLOCK)] = 1;
        let (strings, named) = (HashMap::new(), HashMap::new());
        Self { file, counts, strings, named, locations: Vec::new(), span: (u64::MAX, 0), result }
    }

    /// Writes a definition with the next id of its kind, and gives that id.
    fn define(&mut self, kind: u8, fill: impl FnOnce(&mut Vec<u8>) -> &mut Vec<u8>) -> u64 {
        self.define_as(kind, self.counts[usize::from(kind)], fill)
    }

    fn define_as(&mut self, kind: u8, id: u64, fill: impl FnOnce(&mut Vec<u8>) -> &mut Vec<u8>) -> u64 {
        let mut record = Vec::new();
        self.counts[usize::from(kind)] += 1;
        if self.result.is_ok() {
            self.result = self.file.add(record.record(kind, |out| fill(out.compact(&[id]))), 1 << 16);
        }
        id
    }

    /// The definition of this kind and key, which `define` writes if it is new.
    fn once(&mut self, key: (u8, u64, u64), define: impl FnOnce(&mut Self) -> u64) -> u64 {
        let id = self.named.get(&key).copied().unwrap_or_else(|| define(self));
        *self.named.entry(key).or_insert(id)
    }

    pub fn string(&mut self, text: &str) -> u64 {
        if let Some(&id) = self.strings.get(text) {
            return id;
        }
        let id = self.define(STRING, |out| out.bytes(text.replace('\0', "\\x00").as_bytes()).bytes(&[0]));
        if self.strings.len() < MAX_REMEMBERED {
            self.strings.insert(text.into(), id);
        }
        id
    }

    /// A string that keeps its id however many others there are.
    fn lasting_string(&mut self, text: &str) -> u64 {
        let id = self.string(text);
        self.strings.insert(text.into(), id);
        id
    }

    pub fn attribute(&mut self, key: &str, of_type: u8) -> u64 {
        let (name, empty) = (self.lasting_string(key), self.lasting_string(""));
        self.once((ATTRIBUTE, name, of_type.into()), |this| {
            this.define(ATTRIBUTE, |out| out.compact(&[name]).bytes(&[of_type]).compact(&[empty]))
        })
    }

    /// A region's description is its domain.
    pub fn region(&mut self, name: &Name) -> u64 {
        const FUNCTION: u8 = 1;
        let paradigm = if matches!(name.source, Source::Hip | Source::Hsa) { 23 } else { 1 };
        let (text, domain) = (self.lasting_string(&name.text), self.lasting_string(&name.domain));
        self.once((REGION, text, domain), |this| {
            let canonical = name.mangled.as_ref().map_or(text, |mangled| this.string(mangled));
            let (file, line) = name.site.as_ref().map_or(("", 0), |site| (&site.file, site.line.into()));
            let file = this.string(file);
            this.define(REGION, |out| {
                out.compact(&[text, domain]).bytes(&[0]).compact(&[file, line, line, canonical]);
                out.bytes(&[FUNCTION, paradigm]).compact(&[0])
            })
        })
    }

    /// A class of one member, whose values are doubles that hold at a point in time.
    pub fn metric(&mut self, name: &Name) -> u64 {
        const OTHER_ABSOLUTE_POINT_DECIMAL: [u8; 4] = [0, 17, DOUBLE, 1];
        const ASYNCHRONOUS_ON_A_CPU: [u8; 2] = [2, 2];
        let [text, domain, unit] = [&name.text, &name.domain, ""].map(|text| self.lasting_string(text));
        self.once((METRIC_CLASS, text, domain), |this| {
            let member = this.define(METRIC_MEMBER, |out| {
                out.compact(&[text, domain]).bytes(&OTHER_ABSOLUTE_POINT_DECIMAL).compact(&[0, unit])
            });
            this.define(METRIC_CLASS, |out| out.bytes(&[1]).compact(&[member]).bytes(&ASYNCHRONOUS_ON_A_CPU))
        })
    }

    fn system_node(&mut self, title: &str, class: &str, parent: u64) -> u64 {
        let (title, class) = (self.lasting_string(title), self.lasting_string(class));
        self.once((SYSTEM_NODE, title, class), |this| {
            this.define(SYSTEM_NODE, |out| out.compact(&[title, class, parent]))
        })
    }

    /// A process, or the devices that it used.
    fn group(&mut self, timeline: &Timeline<'_>, index: usize, of_type: u8) -> u64 {
        self.once((LOCATION_GROUP, index as u64, of_type.into()), |this| {
            let process = &timeline.trace.processes[index];
            let root = this.system_node("system", "machine", UNDEFINED);
            let node = this.system_node(&process.host, "node", root);
            let (creator, suffix) = match of_type {
                HOST => (UNDEFINED, ""),
                _ => (this.group(timeline, index, HOST), ", devices"),
            };
            let title = this.string(&format!("{} {}{suffix}", timeline.process_title(index), process.pid));
            this.define(LOCATION_GROUP, |out| {
                out.compact(&[title]).bytes(&[of_type]).compact(&[node, creator])
            })
        })
    }

    /// Writes the locations, and then the anchor file.
    pub fn finish(mut self, timeline: &Timeline<'_>, anchor: &Path) -> io::Result<()> {
        let mut locations = std::mem::take(&mut self.locations);
        locations.sort_by_key(|location| location.id);
        for location in &locations {
            let of_type = if location.is_device { ACCELERATOR } else { HOST };
            let (title, group) =
                (self.string(&location.title), self.group(timeline, location.process, of_type));
            self.define_as(LOCATION, location.id, |out| {
                out.compact(&[title]).bytes(&[of_type]).compact(&[location.events, group])
            });
        }
        self.result?;
        let (first_ns, last_ns) = (self.span.0.min(self.span.1), self.span.1);
        let wall_ns = timeline.trace.boot_moment_ns.map_or(UNDEFINED, |moment| moment.wrapping_add(first_ns));
        self.file.finish()?.write_all_at(&clock(first_ns, last_ns - first_ns, wall_ns), CHUNK_HEAD)?;

        let mut bytes = CHUNK_MAGIC.to_vec();
        // The anchor's and the trace's format, then the library's version.
        bytes.bytes(b"OTF2\0").bytes(&[3, 2]).bytes(&[3, 0, 2]);
        bytes.bytes(&EVENT_CHUNK.to_le_bytes()).bytes(&DEFINITION_CHUNK.to_le_bytes());
        // Plain files, not compressed.
        bytes.bytes(&[1, 1]).bytes(&(locations.len() as u64).to_le_bytes());
        bytes.bytes(&self.counts.iter().sum::<u64>().to_le_bytes());
        // Machine, creator and description; no properties; a random id; no snapshots or thumbnails.
        bytes.bytes(concat!("\0rangemark ", env!("CARGO_PKG_VERSION"), "\0\0").as_bytes()).bytes(&[0; 4]);
        bytes.bytes(&RandomState::new().hash_one(0).to_le_bytes()).bytes(&[0; 8]).bytes(&[2, 1, 0]);
        fs::write(anchor, bytes)
    }
}
