//! Where events are drawn. Every timeline format uses this, so that they show the same tracks.

mod lanes;

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicU64, Ordering};

use lanes::Lanes;

use crate::{Event, Kind, NameId, Source, ThreadId, Trace, Value};

/// Above the largest id that Linux gives, so free for made-up processes and threads.
pub const FIRST_SPARE_ID: u32 = 1 << 22;

/// What device work shares a track.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DeviceTracks {
    /// A stream, or a queue for work that names no stream.
    #[default]
    Stream,
    /// A queue.
    Queue,
    /// A device.
    Device,
}

/// The choices that timeline formats have in common.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// What device work shares a track.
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
    /// Device work.
    Device {
        /// The device.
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
    /// The trace.
    pub trace: &'a Trace,
    /// The choices.
    pub options: Options,
    /// By process: its pid, or a made-up one if an earlier process has that. Viewers mix up equal pids.
    pub pids: Vec<u32>,
    /// The distinct domains.
    pub domains: Vec<&'a str>,
    domain_of: Vec<u32>,
    has_several_hosts: bool,
    next_lane: AtomicU64,
}

impl<'a> Timeline<'a> {
    /// Nothing is placed yet.
    pub fn new(trace: &'a Trace, options: Options) -> Self {
        let mut taken = HashSet::from([0]);
        let mut spare = FIRST_SPARE_ID..;
        let pids = trace.processes.iter().map(|process| {
            std::iter::once(process.pid).chain(&mut spare).find(|&pid| taken.insert(pid)).unwrap_or(0)
        });
        let (mut domains, mut known) = (Vec::new(), HashMap::new());
        let domain_of = trace.names.iter().map(|name| {
            *known.entry(&name.domain).or_insert_with(|| {
                domains.push(name.domain.as_str());
                domains.len() as u32 - 1
            })
        });
        let domain_of = domain_of.collect();
        let has_several_hosts = trace.processes.iter().any(|other| other.host != trace.processes[0].host);
        let (pids, next_lane) = (pids.collect(), AtomicU64::new(0));
        Self { trace, options, pids, domains, domain_of, has_several_hosts, next_lane }
    }

    /// An index into [`domains`](Self::domains).
    #[inline]
    pub fn domain_of(&self, name: NameId) -> u32 {
        self.domain_of[name.0 as usize]
    }

    /// The program's name, with the rank, and the host and true pid where those tell processes apart.
    pub fn process_title(&self, index: usize) -> String {
        let process = &self.trace.processes[index];
        let parts = [
            process.rank.map(|rank| format!("rank {rank}")),
            self.has_several_hosts.then(|| process.host.clone()),
            (self.pids[index] != process.pid).then(|| format!("pid {}", process.pid)),
        ];
        match parts.into_iter().flatten().collect::<Vec<_>>().join(", ") {
            about if about.is_empty() => process.program.clone(),
            about => format!("{} ({about})", process.program),
        }
    }

    /// The thread's id, or a made-up one for 0, which viewers take for the idle thread.
    pub fn tid(&self, thread: ThreadId) -> u32 {
        Some(self.trace.thread(thread).tid).filter(|&tid| tid != 0).unwrap_or(FIRST_SPARE_ID + thread.0)
    }

    /// What a track is called.
    pub fn track_title(&self, track: Track) -> String {
        let text = |label: NameId| self.trace.name(label).text.clone();
        match track {
            Track::Beside(thread) => {
                let thread = self.trace.thread(thread);
                format!("{} {} (overlapping)", thread.name, thread.tid).trim_start().to_owned()
            }
            Track::Domain(kind, domain) => format!("{}s: {}", kind.as_str(), self.domains[domain as usize]),
            Track::Device { device, queue, stream, ranges } => {
                let parts = [
                    Some(device.map_or_else(|| "device".into(), text)),
                    queue.map(text),
                    stream.map(|stream| format!("stream {stream}")),
                    ranges.then(|| "ranges".into()),
                ];
                parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
            }
        }
    }

    /// The track of an event that is not `stacked`, a mark or a counter.
    pub fn track(&self, event: &Event<'_>) -> Track {
        match event.kind {
            Kind::Task | Kind::Frame => Track::Domain(event.kind, self.domain_of(event.name)),
            kind if kind.is_device() => {
                let by = self.options.device_tracks;
                let stream = self.trace.arg(event, "stream").and_then(Value::as_u64);
                let stream = stream.filter(|_| by == DeviceTracks::Stream);
                let queue = event.details.queue.filter(|_| by != DeviceTracks::Device && stream.is_none());
                Track::Device {
                    device: event.details.device,
                    queue,
                    stream,
                    ranges: kind == Kind::DeviceRange,
                }
            }
            _ => Track::Beside(event.thread),
        }
    }

    /// What a viewer shows beside an event's own arguments.
    pub fn facts(&self, event: &Event<'_>) -> impl Iterator<Item = (&'static str, Value)> {
        let details = event.details;
        let label =
            |label: Option<NameId>| label.map(|id| Value::Text(self.trace.name(id).text.as_str().into()));
        let if_polled = |number: u64| (details.polls > 0).then_some(Value::Int(number as i64));
        let facts = [
            ("unfinished", event.unfinished.then_some(Value::Bool(true))),
            ("device", label(details.device)),
            ("queue", label(details.queue)),
            ("polls", if_polled(details.polls)),
            ("busy_ns", if_polled(details.busy_ns)),
        ];
        facts.into_iter().filter_map(|(key, value)| Some((key, value?)))
    }
}

/// Where an event goes.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    /// Its track.
    pub track: Track,
    /// The lane's number among all lanes of the timeline, from 0.
    pub lane: u64,
    /// Whether this is the first event in the lane.
    pub is_new: bool,
}

/// One sink's lanes. The reader gives all events of a track to one sink, with no other process between.
#[derive(Default)]
pub struct Layout {
    process: usize,
    in_time_order: bool,
    tracks: HashMap<Track, (Lanes, Vec<u64>)>,
}

impl Layout {
    /// A layout in which each event goes after those already in its lane.
    pub fn in_time_order() -> Self {
        Self { in_time_order: true, ..Self::default() }
    }

    /// Finds a lane in which the event overlaps nothing.
    pub fn place(&mut self, timeline: &Timeline<'_>, event: &Event<'_>) -> Place {
        let process = timeline.trace.thread(event.thread).process;
        if std::mem::replace(&mut self.process, process) != process {
            self.tracks.clear();
        }
        let track = timeline.track(event);
        let (lanes, numbers) = self.tracks.entry(track).or_default();
        let index = lanes.place(event.start_ns, event.end_ns, !self.in_time_order) as usize;
        let is_new = index == numbers.len();
        if is_new {
            numbers.push(timeline.next_lane.fetch_add(1, Ordering::Relaxed));
        }
        Place { track, lane: numbers[index], is_new }
    }
}
