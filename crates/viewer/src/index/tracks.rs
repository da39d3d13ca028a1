//! The index as a whole: building it, and sorting its trees into lanes and tracks.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Context, Result};
use rangemark_trace::chunks::ExportInput;
use rangemark_trace::timeline::{self, Timeline, TimelineOptions};
use rangemark_trace::{Findings, NameId, ThreadId, ThreadReader, Trace};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::build::{IndexSink, LaneKey, Overview};
use super::gaps::{Gap, GapReason};
use super::node::Node;
use super::pages::PageFile;
use crate::input::{PageClock, UniqueKeys, process_keys};

/// Its methods take the trace that it was built from.
pub struct TimelineIndex {
    pub(super) pages: Vec<PageFile>,
    /// By process, and within that from top to bottom.
    pub(super) tracks: Vec<Track>,
    pub(super) processes: Vec<ProcessTracks>,
    track_indices: FxHashMap<String, usize>,
    pub(super) reader: ThreadReader,
    pub(super) clock: PageClock,
    pub(super) span_ns: Range<u64>,
    pub(super) overview: Overview,
    /// By name: how many events have it.
    pub(super) counts: Vec<u64>,
    pub(super) findings: Findings,
}

pub(super) struct ProcessTracks {
    pub key: String,
    pub title: String,
    pub tracks: Range<usize>,
    pub has_unfinished: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum TrackKind {
    Thread,
    Device,
    Tasks,
    Counter,
}

pub(super) struct Track {
    /// What a page knows it by, also after a running job has grown.
    pub key: String,
    pub title: String,
    pub kind: TrackKind,
    pub process: usize,
    /// The trees of each lane.
    pub lanes: Vec<Vec<Tree>>,
    pub gaps: Vec<Gap>,
}

#[derive(Clone, Copy)]
pub(super) struct Tree {
    pub root: Node,
    /// An index into the index's files of pages.
    pub pages: usize,
    /// If its leaves are runs, their thread.
    pub runs_of: Option<ThreadId>,
}

/// A lane, by the index of its track and its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct LaneId {
    pub track: usize,
    pub lane: usize,
}

/// Tracks are listed in the order of these fields.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct TrackIdentity {
    process: usize,
    kind: TrackKind,
    /// For a thread's tracks: whether it is not the main one, and which it is.
    thread: Option<(bool, ThreadId)>,
    /// For a device's: its label, and the number of the stream.
    device: Option<(Option<NameId>, Option<u64>)>,
    title: String,
    /// For a counter, which may have namesakes.
    name: Option<NameId>,
}

#[derive(Default)]
struct GatheredTrack {
    lanes: BTreeMap<usize, Vec<Tree>>,
    gaps: Vec<Gap>,
}

impl TimelineIndex {
    pub fn build(ExportInput { trace, selection, progress }: ExportInput<'_>) -> Result<Self> {
        let from_ns = selection.from_ns.unwrap_or(0).max(trace.start_ns());
        let to_ns = selection.to_ns.unwrap_or(u64::MAX).min(trace.end_ns()).max(from_ns);
        let timeline = Timeline::new(trace, TimelineOptions::default());
        let reader = ThreadReader::new(trace, selection);
        let mut overview = Overview::new(from_ns, to_ns);
        let reading = trace.read_with_progress(selection, progress, || {
            IndexSink::new(&timeline, &reader, overview.clone())
        })?;

        let mut gathered = BTreeMap::<TrackIdentity, GatheredTrack>::new();
        let mut counts = vec![0; trace.names.len()];
        let mut pages = Vec::new();
        let mut left_open = FxHashSet::default();
        let mut all = Node::default();
        for sink in reading.sinks {
            let mut part = sink.finish();
            part.pages.error.take().map_or(Ok(()), Err).with_context(|| {
                format!(
                    "cannot write the timeline's index in {} (TMPDIR moves that)",
                    std::env::temp_dir().display()
                )
            })?;
            for built in part.trees {
                let (track, lane) = identify(&timeline, built.process, built.lane);
                let tree = Tree { root: built.root, pages: pages.len(), runs_of: built.runs_of };
                gathered.entry(track).or_default().lanes.entry(lane).or_default().push(tree);
                all.merge(&built.root);
            }
            for (thread, from_ns, to_ns) in part.missing {
                let gap = missing_records(trace, thread, from_ns, to_ns);
                gathered.entry(thread_track(trace, thread)).or_default().gaps.push(gap);
            }
            for (thread, from_ns) in part.last_begins {
                let process = trace.process_of(thread);
                if process.has_stopped {
                    let to_ns = process.shifted_last_ns();
                    let gap = Gap { from_ns, to_ns, reason: GapReason::Stopped };
                    gathered.entry(thread_track(trace, thread)).or_default().gaps.push(gap);
                }
            }
            left_open.extend(part.left_open);
            add_to(&mut counts, &part.counts);
            add_to(&mut overview.counts, &part.overview.counts);
            pages.push(part.pages);
        }

        // Work on a device may end after its process's last record.
        let mut span_ns = from_ns..to_ns;
        if all.count > 0 {
            span_ns.start = selection.from_ns.map_or(from_ns.min(all.start_ns), |_| from_ns);
            span_ns.end = selection.to_ns.map_or(to_ns.max(all.end_ns), |_| to_ns);
        }
        let keys = process_keys(trace);
        let tracks = list_tracks(trace, gathered, &keys);
        let first_track = |process| tracks.partition_point(|track| track.process < process);
        let processes = keys.into_iter().enumerate().map(|(index, key)| ProcessTracks {
            key,
            title: process_title(trace, index),
            tracks: first_track(index)..first_track(index + 1),
            has_unfinished: left_open.contains(&index),
        });
        Ok(Self {
            processes: processes.collect(),
            track_indices: tracks
                .iter()
                .enumerate()
                .map(|(index, track)| (track.key.clone(), index))
                .collect(),
            clock: PageClock::of(trace),
            findings: reading.findings,
            pages,
            tracks,
            reader,
            span_ns,
            overview,
            counts,
        })
    }

    /// `None` if there is no such lane, as may be after a flight recorder has moved on.
    pub(super) fn lane_id(&self, track: &str, lane: usize) -> Option<LaneId> {
        let track = *self.track_indices.get(track)?;
        (lane < self.tracks[track].lanes.len()).then_some(LaneId { track, lane })
    }

    pub(super) fn lanes_of(&self, tracks: Range<usize>) -> Vec<LaneId> {
        tracks
            .flat_map(|track| (0..self.tracks[track].lanes.len()).map(move |lane| LaneId { track, lane }))
            .collect()
    }

    pub(super) fn trees(&self, id: LaneId) -> &[Tree] {
        &self.tracks[id.track].lanes[id.lane]
    }
}

/// The sum of some trees.
pub(super) fn sum<'a>(trees: impl IntoIterator<Item = &'a Tree>) -> Node {
    let mut all = Node::default();
    trees.into_iter().for_each(|tree| all.merge(&tree.root));
    all
}

fn add_to(sums: &mut [u64], more: &[u64]) {
    sums.iter_mut().zip(more).for_each(|(sum, count)| *sum += count);
}

fn process_title(trace: &Trace, index: usize) -> String {
    let process = &trace.processes[index];
    let rank = process.rank.map(|rank| format!("rank {rank} · ")).unwrap_or_default();
    format!("{rank}{} {}", process.program, process.pid)
}

pub(super) fn thread_title(trace: &Trace, id: ThreadId) -> String {
    let thread = trace.thread(id);
    format!("{} {}", if thread.name.is_empty() { "thread" } else { &thread.name }, thread.tid)
}

fn thread_track(trace: &Trace, id: ThreadId) -> TrackIdentity {
    let thread = trace.thread(id);
    TrackIdentity {
        process: thread.process,
        kind: TrackKind::Thread,
        thread: Some((thread.tid != trace.process_of(id).pid, id)),
        device: None,
        title: thread_title(trace, id),
        name: None,
    }
}

/// The track of a lane, and the lane's place in the order of its lanes.
fn identify(timeline: &Timeline<'_>, process: usize, lane: LaneKey) -> (TrackIdentity, usize) {
    let trace = timeline.trace;
    let other = |kind, title, name| TrackIdentity { process, kind, thread: None, device: None, title, name };
    match lane {
        LaneKey::Depth(thread, depth) => (thread_track(trace, thread), depth),
        LaneKey::Marks(thread) => (thread_track(trace, thread), usize::MAX),
        LaneKey::Counter(name) => (other(TrackKind::Counter, trace.name(name).text.clone(), Some(name)), 0),
        LaneKey::Placed(timeline::Track::Beside(thread), number) => {
            let track = thread_track(trace, thread);
            (TrackIdentity { title: track.title + " (overlapping)", ..track }, number)
        }
        LaneKey::Placed(track @ timeline::Track::Domain(..), number) => {
            (other(TrackKind::Tasks, timeline.track_title(track), None), number)
        }
        LaneKey::Placed(timeline::Track::Device { device, queue, stream, ranges }, number) => {
            // What tells a device's tracks apart comes first, since a label may be cut at its end.
            let text = |label: Option<NameId>| label.map(|label| trace.name(label).text.clone());
            let parts = [
                ranges.then(|| "ranges".into()),
                stream.map(|id| format!("stream {id}")),
                text(queue),
                text(device),
            ];
            let title = Vec::from_iter(parts.into_iter().flatten()).join(" · ");
            let track =
                other(TrackKind::Device, if title.is_empty() { "device".into() } else { title }, None);
            (TrackIdentity { device: Some((device, stream)), ..track }, number)
        }
    }
}

fn missing_records(trace: &Trace, thread: ThreadId, from_ns: u64, to_ns: u64) -> Gap {
    let process = trace.process_of(thread);
    let reason = if process.has_wrapped && from_ns == 0 { GapReason::Dropped } else { GapReason::Damaged };
    Gap { from_ns: from_ns.max(process.shifted_first_ns()), to_ns, reason }
}

fn list_tracks(
    trace: &Trace,
    gathered: BTreeMap<TrackIdentity, GatheredTrack>,
    process_keys: &[String],
) -> Vec<Track> {
    let mut keys = UniqueKeys::default();
    let mut tracks = Vec::new();
    for (TrackIdentity { process, kind, thread, title, .. }, GatheredTrack { lanes, gaps }) in gathered {
        let lanes: Vec<_> = lanes.into_values().collect();
        let own_key = thread.map_or(title.clone(), |(_, id)| trace.thread(id).tid.to_string());
        let key = keys.add(format!("{}/{own_key}", process_keys[process]));
        tracks.push(Track { key, title, kind, process, lanes, gaps });
    }
    tracks
}
