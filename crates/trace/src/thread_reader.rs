//! Reading short stretches of single threads again and again, as a timeline does.

use std::sync::atomic::AtomicU64;

use crate::error::Error;
use crate::index::{StreamInGroup, ThreadGroup};
use crate::model::ThreadId;
use crate::sink::{Selection, Sink};
use crate::stream::{self, Anomalies, FileView, Seek, SelectedNames, Selector};
use crate::trace::Trace;

/// It is of use only with the trace that it was made for.
pub struct ThreadReader {
    selection: Selection,
    names: SelectedNames,
    /// By thread: a group that has no other.
    threads: Vec<ThreadGroup>,
}

impl ThreadReader {
    /// The selection's window plays no part.
    pub fn new(trace: &Trace, selection: &Selection) -> Self {
        let mut threads = Vec::new();
        for (index, thread) in trace.threads.iter().enumerate() {
            let alone = vec![ThreadId(index as u32)];
            threads.push(ThreadGroup { process: thread.process, threads: alone, ..ThreadGroup::default() });
        }
        for group in &trace.groups {
            for &stream in &group.streams {
                let thread = group.threads[stream.thread];
                threads[thread.0 as usize].streams.push(StreamInGroup { thread: 0, ..stream });
            }
        }
        let selection = Selection { from_ns: None, to_ns: None, ..selection.clone() };
        Self { names: SelectedNames::new(trace, &selection), selection, threads }
    }

    /// Decodes the blocks that overlap the windows, which must be in order of their starts. A range that lies within a
    /// window has its true id, times, arguments and usage. Nothing else that the sink gets can be trusted, nor can what
    /// other threads add: tasks, causes and device work.
    pub fn read(
        &self,
        trace: &Trace,
        thread: ThreadId,
        windows: &[(u64, u64)],
        sink: &mut impl Sink,
    ) -> Result<(), Error> {
        let mut selector = Selector::new(trace, &self.selection, &self.names);
        selector.seek = Some(Seek { windows, keeps_edges: false });
        let group = &self.threads[thread.0 as usize];
        stream::read(&selector, group, sink, &AtomicU64::new(0), &mut Anomalies::default())
    }

    /// How fast the thread was recording at `ns`.
    pub fn rate_at(&self, trace: &Trace, thread: ThreadId, ns: u64) -> RecordingRate {
        let mut rate = RecordingRate { from_ns: 0, to_ns: u64::MAX, bytes_per_ns: 0.0 };
        for stream in &self.threads[thread.0 as usize].streams {
            let file = FileView::new(trace, stream.file);
            let blocks = &file.file.streams[stream.stream].blocks;
            let index = blocks.partition_point(|block| file.ns(block.head.last_tick) < ns);
            if let Some(before) = blocks[..index].last() {
                rate.from_ns = rate.from_ns.max(file.ns(before.head.last_tick));
            }
            let Some(block) = blocks.get(index) else { continue };
            let (first_ns, last_ns) = (file.ns(block.head.first_tick), file.ns(block.head.last_tick));
            if ns < first_ns {
                rate.to_ns = rate.to_ns.min(first_ns);
                continue;
            }
            rate.from_ns = rate.from_ns.max(first_ns);
            rate.to_ns = rate.to_ns.min(last_ns);
            rate.bytes_per_ns += f64::from(block.head.length) / (last_ns - first_ns + 1) as f64;
        }
        rate
    }
}

/// The average over the blocks that a thread was filling between two times.
#[derive(Clone, Copy, Default)]
pub struct RecordingRate {
    pub from_ns: u64,
    pub to_ns: u64,
    pub bytes_per_ns: f64,
}
