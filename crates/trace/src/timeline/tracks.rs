//! The tracks of a timeline, and what its processes, threads and tracks are called.

use std::sync::atomic::AtomicU64;

use rangemark_format::{Kind, Source};

use crate::maps::{NumberMap, TextMap, index_of_text};
use crate::model::{Event, NameId, ThreadId, Value};
use crate::trace::Trace;

/// Above the largest id that Linux gives, so free for made-up processes and threads.
pub const FIRST_SPARE_ID: u32 = 1 << 22;

/// What device work shares a track.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DeviceTracks {
    /// A stream, or a queue for work that names no stream.
    #[default]
    Stream,
    Queue,
    Device,
}

/// The choices that timeline formats have in common.
#[derive(Clone, Copy, Debug, Default)]
pub struct TimelineOptions {
    pub device_tracks: DeviceTracks,
    /// Suit the readers of rocprofv3's files: an event's category is its [`rocprof_category`], not its domain.
    pub like_rocprof: bool,
}

/// rocprofv3's categories, and one like them for Level Zero.
pub const ROCPROF_CATEGORIES: [&str; 6] =
    ["marker_api", "hip_api", "hsa_api", "kernel_dispatch", "memory_copy", "level_zero_api"];

/// An index into [`ROCPROF_CATEGORIES`].
pub fn rocprof_category(kind: Kind, source: Source) -> usize {
    match (kind, source) {
        (Kind::Api, Source::Hsa) => 2,
        (Kind::Api, Source::LevelZero) => 5,
        (Kind::Api, _) => 1,
        (Kind::Kernel, _) => 3,
        (Kind::Copy, _) => 4,
        _ => 0,
    }
}

/// A row of the timeline beside the threads' own. It has as many lanes as its events need.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Track {
    /// A thread's ranges that do not nest.
    Beside(ThreadId),
    /// The tasks or frames of a domain, given by its index in [`Timeline::domains`].
    Domain(Kind, u32),
    Device {
        device: Option<NameId>,
        /// The queue, where tracks are told apart by it.
        queue: Option<NameId>,
        /// The stream, likewise.
        stream: Option<u64>,
        /// Whether it has the ranges around the work instead.
        ranges: bool,
    },
}

/// What all the sinks of one export share.
pub struct Timeline<'a> {
    pub trace: &'a Trace,
    pub options: TimelineOptions,
    /// By process: its pid, or a made-up one if an earlier process has that. Viewers mix up equal pids.
    pub pids: Vec<u32>,
    /// The distinct domains.
    pub domains: Vec<&'a str>,
    domain_of: Vec<u32>,
    has_several_hosts: bool,
    pub(super) next_lane: AtomicU64,
}

impl<'a> Timeline<'a> {
    pub fn new(trace: &'a Trace, options: TimelineOptions) -> Self {
        let mut pids = Vec::new();
        let mut taken = NumberMap::default();
        let mut next_spare = FIRST_SPARE_ID;
        let mut has_several_hosts = false;
        for process in &trace.processes {
            let mut pid = process.pid;
            while pid == 0 || taken.insert([pid.into(), 0], 0).is_some() {
                pid = next_spare;
                next_spare += 1;
            }
            pids.push(pid);
            has_several_hosts |= process.host != trace.processes[0].host;
        }

        let mut domains = Vec::new();
        let mut domain_of = Vec::with_capacity(trace.names.len());
        let mut indices = TextMap::default();
        for name in &trace.names {
            let index = index_of_text(&mut indices, name.domain.as_bytes(), domains.len());
            if index == domains.len() {
                domains.push(name.domain.as_str());
            }
            domain_of.push(index as u32);
        }
        Self { trace, options, pids, domains, domain_of, has_several_hosts, next_lane: AtomicU64::new(0) }
    }

    /// An index into [`domains`](Self::domains).
    #[inline]
    pub fn domain_of(&self, name: NameId) -> u32 {
        self.domain_of[name.0 as usize]
    }

    /// The program's name, with the rank, and the host and true pid where those tell processes apart.
    pub fn process_title(&self, index: usize) -> String {
        let process = &self.trace.processes[index];
        let mut parts = Vec::new();
        if let Some(rank) = process.rank {
            parts.push(format!("rank {rank}"));
        }
        if self.has_several_hosts {
            parts.push(process.host.clone());
        }
        if self.pids[index] != process.pid {
            parts.push(format!("pid {}", process.pid));
        }
        let about = parts.join(", ");
        if about.is_empty() { process.program.clone() } else { format!("{} ({about})", process.program) }
    }

    /// The thread's id, or a made-up one for 0, which viewers take for the idle thread.
    pub fn tid(&self, thread: ThreadId) -> u32 {
        match self.trace.thread(thread).tid {
            0 => FIRST_SPARE_ID + thread.0,
            tid => tid,
        }
    }

    pub fn track_title(&self, track: Track) -> String {
        match track {
            Track::Beside(thread) => {
                let thread = self.trace.thread(thread);
                format!("{} {} (overlapping)", thread.name, thread.tid).trim_start().to_owned()
            }
            Track::Domain(kind, domain) => format!("{}s: {}", kind.as_str(), self.domains[domain as usize]),
            Track::Device { device, queue, stream, ranges } => {
                let mut title = String::from(device.map_or("device", |label| &self.trace.name(label).text));
                if let Some(label) = queue {
                    title += &format!(", {}", self.trace.name(label).text);
                }
                if let Some(stream) = stream {
                    title += &format!(", stream {stream}");
                }
                if ranges {
                    title += ", ranges";
                }
                title
            }
        }
    }

    /// The track of an event that is not `stacked`, a mark or a counter.
    pub fn track(&self, event: &Event<'_>) -> Track {
        if matches!(event.kind, Kind::Task | Kind::Frame) {
            return Track::Domain(event.kind, self.domain_of(event.name));
        }
        if !event.kind.is_device() {
            return Track::Beside(event.thread);
        }
        let (queue, stream) = match (self.options.device_tracks, event.details.stream) {
            (DeviceTracks::Stream, Some(stream)) => (None, Some(stream)),
            (DeviceTracks::Stream | DeviceTracks::Queue, _) => (event.details.queue, None),
            (DeviceTracks::Device, _) => (None, None),
        };
        Track::Device { device: event.details.device, queue, stream, ranges: event.kind == Kind::DeviceRange }
    }

    /// What a viewer shows beside an event's own arguments.
    pub fn facts(&self, event: &Event<'_>) -> std::vec::IntoIter<(&'static str, Value)> {
        let details = event.details;
        let label = |id: NameId| Value::Text(self.trace.name(id).text.as_str().into());
        let mut facts = Vec::new();
        if event.unfinished {
            facts.push(("unfinished", Value::Bool(true)));
        }
        if let Some(device) = details.device {
            facts.push(("device", label(device)));
        }
        if let Some(queue) = details.queue {
            facts.push(("queue", label(queue)));
        }
        if details.polls > 0 {
            facts.push(("polls", Value::Int(details.polls as i64)));
            facts.push(("busy_ns", Value::Int(details.busy_ns as i64)));
        }
        facts.into_iter()
    }

    /// The number of the flow that an event's id stands for. Perfetto numbers the arrows of links itself, from 0, and
    /// would mix those up with flows that have the same numbers.
    #[inline]
    pub fn flow_id(&self, id: u64) -> u64 {
        self.trace.id_limit + id
    }
}
