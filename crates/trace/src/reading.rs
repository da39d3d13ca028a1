//! Reading a trace's events into sinks, a group of threads at a time.

use std::sync::Mutex;
use std::sync::atomic::AtomicU64;

use crate::error::Error;
use crate::findings::Findings;
use crate::parallel::{Jobs, lock};
use crate::sink::{Selection, Sink};
use crate::stream::{self, Anomalies, DynSink, Seek, SelectedNames, Selector};
use crate::trace::Trace;

/// The result of reading a trace.
pub struct Reading<S> {
    /// One sink for each core that took part; at least one.
    pub sinks: Vec<S>,
    /// What the user must be told.
    pub findings: Findings,
}

/// Feeds a sink the events of the job with this number.
type ReadJob<'a> =
    &'a (dyn Fn(usize, &Selector<'_>, &mut dyn DynSink, &mut Anomalies) -> Result<(), Error> + Sync);

/// Fills a sink with the events of as many jobs as it gets to.
type Fill<'a> = &'a dyn Fn(&mut dyn DynSink);

impl Trace {
    /// Feeds the selected events to sinks made by `new_sink`, on all cores.
    pub fn read<S: Sink>(
        &self,
        selection: &Selection,
        new_sink: impl Fn() -> S + Sync,
    ) -> Result<Reading<S>, Error> {
        self.read_with_progress(selection, &AtomicU64::new(0), new_sink)
    }

    /// The same, adding to `progress` until [`bytes`](Self::bytes) have been added.
    pub fn read_with_progress<S: Sink>(
        &self,
        selection: &Selection,
        progress: &AtomicU64,
        new_sink: impl Fn() -> S + Sync,
    ) -> Result<Reading<S>, Error> {
        let read_group = |job, selector: &Selector<'_>, sink: &mut dyn DynSink, anomalies: &mut Anomalies| {
            stream::read(selector, &self.groups[job], sink, progress, anomalies)
        };
        self.read_jobs(selection, self.groups.len(), &read_group, new_sink)
    }

    pub(crate) fn read_jobs<S: Sink>(
        &self,
        selection: &Selection,
        count: usize,
        read_job: ReadJob<'_>,
        new_sink: impl Fn() -> S + Sync,
    ) -> Result<Reading<S>, Error> {
        let sinks = Mutex::new(Vec::new());
        let findings = self.run_jobs(selection, count, read_job, &|fill| {
            let mut sink = new_sink();
            fill(&mut sink);
            lock(&sinks).push(sink);
        })?;
        let sinks = std::mem::take(&mut *lock(&sinks));
        Ok(Reading { sinks, findings })
    }

    /// Each worker calls `with_new_sink` once.
    fn run_jobs(
        &self,
        selection: &Selection,
        count: usize,
        read_job: ReadJob<'_>,
        with_new_sink: &(dyn Fn(Fill<'_>) + Sync),
    ) -> Result<Findings, Error> {
        let names = SelectedNames::new(self, selection);
        let mut selector = Selector::new(self, selection, &names);
        let window = [(selection.from_ns.unwrap_or(0), selection.to_ns.unwrap_or(u64::MAX))];
        if window != [(0, u64::MAX)] {
            selector.seek = Some(Seek { windows: &window, keeps_edges: !selection.is_clipped });
        }
        let jobs = Jobs::new(count);
        let outcome = Mutex::new(Ok(Anomalies::default()));
        let fill = |sink: &mut dyn DynSink| {
            let mut anomalies = Anomalies::default();
            while let Some(job) = jobs.take() {
                if let Err(error) = read_job(job, &selector, sink, &mut anomalies) {
                    *lock(&outcome) = Err(error);
                    return;
                }
            }
            if let Ok(all) = &mut *lock(&outcome) {
                all.add(&anomalies);
            }
        };
        (self.run_workers)(&jobs, &|| with_new_sink(&fill));
        let anomalies = std::mem::replace(&mut *lock(&outcome), Ok(Anomalies::default()))?;
        Ok(Findings::new(self, &anomalies, selection))
    }
}
