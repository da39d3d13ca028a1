//! The launches that have no times, stream by stream. The first on a stream is where a hung or faulted job stopped.

use std::collections::BTreeMap;

use rangemark_trace::{Event, Kind, NameId, Trace};
use serde::Serialize;

/// A launch that has no times.
pub(super) struct UntimedLaunch {
    place: Place,
    submitted_ns: u64,
    id: u64,
    what: LaunchedWork,
    parts: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    device: Option<NameId>,
    stream: Option<u64>,
    /// Only where there is no stream.
    queue: Option<NameId>,
}

#[derive(PartialEq)]
struct LaunchedWork {
    name: NameId,
    kind: Kind,
    ancestors: Vec<NameId>,
    inferred_ancestors: Vec<NameId>,
}

#[derive(Serialize)]
pub(super) struct StreamLaunches {
    pub device: Option<String>,
    pub stream: Option<u64>,
    pub queue: Option<String>,
    /// The oldest first.
    pub launches: Vec<LaunchRun>,
}

/// Launches that follow each other, and are alike.
#[derive(Serialize)]
pub(super) struct LaunchRun {
    pub name: String,
    kind: &'static str,
    /// How many kernels and copies they make.
    pub count: u64,
    /// That of the first.
    pub age_ns: u64,
    /// The ranges and calls that made them, outermost first.
    pub ranges: Vec<String>,
    /// Those of the thread for which they seem to have been made.
    pub inferred_ranges: Vec<String>,
}

impl UntimedLaunch {
    pub fn new(event: &Event<'_>) -> Self {
        let details = event.details;
        let queue = if details.stream.is_none() { details.queue } else { None };
        Self {
            place: Place { device: details.device, stream: details.stream, queue },
            submitted_ns: details.submitted_ns.unwrap_or(event.start_ns),
            id: event.id,
            what: LaunchedWork {
                name: event.name,
                kind: event.kind,
                ancestors: details.ancestors.clone(),
                inferred_ancestors: details.inferred_ancestors.clone(),
            },
            parts: details.parts.unwrap_or(1),
        }
    }
}

/// Ages are counted up to `at_ns`.
pub(super) fn by_stream(trace: &Trace, launches: &[UntimedLaunch], at_ns: u64) -> Vec<StreamLaunches> {
    let text = |name: &NameId| trace.name(*name).text.clone();
    let mut by_place = BTreeMap::<_, Vec<_>>::new();
    for launch in launches {
        by_place.entry(launch.place).or_default().push(launch);
    }
    let mut streams = Vec::new();
    for (Place { device, stream, queue }, mut launches) in by_place {
        launches.sort_by_key(|launch| (launch.submitted_ns, launch.id));
        let mut runs = Vec::new();
        for alike in launches.chunk_by(|a, b| a.what == b.what) {
            let what = &alike[0].what;
            runs.push(LaunchRun {
                name: text(&what.name),
                kind: what.kind.as_str(),
                count: alike.iter().fold(0, |sum, launch| launch.parts.saturating_add(sum)),
                age_ns: at_ns.saturating_sub(alike[0].submitted_ns),
                ranges: what.ancestors.iter().map(text).collect(),
                inferred_ranges: what.inferred_ancestors.iter().map(text).collect(),
            });
        }
        streams.push(StreamLaunches {
            device: device.as_ref().map(text),
            stream,
            queue: queue.as_ref().map(text),
            launches: runs,
        });
    }
    streams
}
