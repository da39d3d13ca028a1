//! Putting ranks on one clock by a moment that they share, where their hosts' wall clocks are not good enough.
//!
//! The processes of one host and rank move together. Each such set is moved later, until its first end of the shared
//! name falls on that of the latest set.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use rangemark_trace::chunks::ExportInput;
use rangemark_trace::{Event, Process, Sink, Trace};

/// When each rank on each host passed the shared moment, by its own clock.
pub struct Alignment {
    by_host: BTreeMap<String, BTreeMap<Option<u32>, u64>>,
    latest_ns: u64,
}

impl Alignment {
    /// The moment is the first mark, or end of a range, with this name.
    pub fn find(input: ExportInput<'_>, name: &str) -> Result<Self> {
        let ExportInput { trace, selection, progress } = input;
        let is_wanted: Vec<_> = trace.names.iter().map(|known| known.text == name).collect();
        let new_sink = || FirstEnds { trace, is_wanted: &is_wanted, by_process: BTreeMap::new() };
        let mut by_host = BTreeMap::<_, BTreeMap<_, _>>::new();
        for sink in trace.read_with_progress(selection, progress, new_sink)?.sinks {
            for (process, ns) in sink.by_process {
                let process = &trace.processes[process];
                let first_ns =
                    by_host.entry(process.host.clone()).or_default().entry(process.rank).or_insert(ns);
                *first_ns = ns.min(*first_ns);
            }
        }
        let latest_ns = by_host.values().flat_map(BTreeMap::values).max();
        let latest_ns =
            *latest_ns.with_context(|| format!("--align: the trace has no mark or range named {name:?}"))?;
        Ok(Self { by_host, latest_ns })
    }

    /// Shifts the processes, and returns how many stay unmoved because nothing on their host has the name.
    pub fn apply(&self, trace: &mut Trace) -> u64 {
        let mut unmoved = 0;
        for process in &mut trace.processes {
            match self.moment_of(process) {
                Some(ns) => process.shift_ns = (self.latest_ns - ns) as i64,
                None => unmoved += 1,
            }
        }
        unmoved
    }

    /// A rank that lacks the name moves with the first on its host that has it.
    fn moment_of(&self, process: &Process) -> Option<u64> {
        let ranks = self.by_host.get(&process.host)?;
        ranks.get(&process.rank).or(ranks.values().next()).copied()
    }
}

/// Finds when the name first ended in each process.
struct FirstEnds<'a> {
    trace: &'a Trace,
    /// By name.
    is_wanted: &'a [bool],
    by_process: BTreeMap<usize, u64>,
}

impl Sink for FirstEnds<'_> {
    fn event(&mut self, event: &Event<'_>) {
        if self.is_wanted[event.name.0 as usize] && !event.unfinished {
            let first_ns = self.by_process.entry(self.trace.thread(event.thread).process).or_insert(u64::MAX);
            *first_ns = event.end_ns.min(*first_ns);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::samples::SampleJob;

    #[test]
    fn the_early_rank_moves_to_the_late_one() {
        let mut job = SampleJob::new(1);
        let alignment = Alignment::find(job.input(), "solve").unwrap();
        assert_eq!(alignment.apply(&mut job.trace), 0);
        let shifts: Vec<_> = job.trace.processes.iter().map(|process| process.shift_ns).collect();
        assert_eq!(shifts, [2_000_000, 0]);
        assert!(Alignment::find(job.input(), "absent").is_err());
    }
}
