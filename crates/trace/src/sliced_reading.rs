//! Reading for a sink that only adds events up, so that one thread's may be shared among the cores.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::error::Error;
use crate::index::ThreadGroup;
use crate::reading::Reading;
use crate::sink::{Selection, Sink};
use crate::stream::{self, Anomalies, DynSink, Selector};
use crate::trace::Trace;

/// A slice is this share of the trace, so that all cores finish at about the same time.
const SLICES: u64 = 32;
/// Shorter ones would spend too much on the blocks before them.
const MIN_SLICE_BLOCKS: usize = 32;
/// Each core's sink has a row for each name.
const MAX_NAMES: usize = 20_000;

impl Trace {
    /// Like [`read_with_progress`](Self::read_with_progress), but a thread's events may go to several sinks, in any
    /// order. A range's details and its parent's id may be missing.
    pub fn read_sliced<S: Sink>(
        &self,
        selection: &Selection,
        progress: &AtomicU64,
        new_sink: impl Fn() -> S + Sync,
    ) -> Result<Reading<S>, Error> {
        if !selection.selects_all_times() || self.names.len() > MAX_NAMES {
            return self.read_with_progress(selection, progress, new_sink);
        }
        let progress_before = progress.load(Ordering::Relaxed);
        let jobs = self.slices();
        let edges: Vec<_> = jobs.iter().map(|_| OnceLock::new()).collect();
        let read_job =
            |job: usize, selector: &Selector<'_>, sink: &mut dyn DynSink, anomalies: &mut Anomalies| {
                let (group, slice) = &jobs[job];
                let Some(blocks) = slice.clone() else {
                    return stream::read(selector, group, sink, progress, anomalies);
                };
                let _ =
                    edges[job].set(stream::read_slice(selector, group, blocks, sink, progress, anomalies)?);
                Ok(())
            };
        let mut reading = self.read_jobs(selection, jobs.len(), &read_job, &new_sink)?;
        let Some(cut_ranges) =
            stream::join(&Vec::from_iter(edges.into_iter().filter_map(OnceLock::into_inner)))
        else {
            drop(reading);
            progress.store(progress_before, Ordering::Relaxed);
            return self.read_with_progress(selection, progress, new_sink);
        };
        for range in &cut_ranges {
            Sink::event(&mut reading.sinks[0], range);
        }
        Ok(reading)
    }

    /// Each group once with `None`, or several times with the blocks of a slice.
    fn slices(&self) -> Vec<(&ThreadGroup, Option<Range<usize>>)> {
        let slice_bytes = (self.bytes() / SLICES).max(1);
        let mut jobs = Vec::new();
        for group in &self.groups {
            let blocks = stream::sliceable_blocks(self, group).unwrap_or(0);
            let count = (blocks / MIN_SLICE_BLOCKS).min((group.bytes / slice_bytes) as usize);
            if count <= 1 {
                jobs.push((group, None));
            } else {
                jobs.extend(
                    (0..count).map(|at| (group, Some(at * blocks / count..(at + 1) * blocks / count))),
                );
            }
        }
        jobs
    }
}
