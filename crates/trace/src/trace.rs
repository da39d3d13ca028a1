//! A trace, opened.

use std::path::Path;
use std::sync::atomic::AtomicU64;

use rangemark_format::block::FLAG_NAMES;

use crate::clock::Clock;
use crate::index::{self, File, Stream, Unit};
use crate::runs::Run;
use crate::stream::{Plan, Tally};
use crate::{Error, Findings, Name, NameId, Naming, Process, Selection, Sink, Thread, ThreadId, parallel};

/// Any number of files, indexed. It can be read any number of times, and gives the same events each
/// time, even while the traced program runs on.
pub struct Trace {
    /// In order of rank, host and start.
    pub processes: Vec<Process>,
    /// In order of process and tid.
    pub threads: Vec<Thread>,
    /// Every name. The texts may be changed before reading.
    pub names: Vec<Name>,
    /// The wall time, in nanoseconds since 1970, at which the trace's clock was 0. Imports have none.
    pub boot_moment_ns: Option<u64>,
    /// What `rangemark record` ran, oldest first in each folder.
    pub runs: Vec<Run>,
    /// Above every event's id, and about a quarter of [`bytes`](Self::bytes).
    pub id_limit: u64,
    /// The patterns that names were folded into.
    pub(crate) folded: Vec<String>,
    /// Events of processes that have no file.
    pub(crate) lost_without_file: u64,
    pub(crate) skipped_files: Vec<String>,
    pub(crate) files: Vec<File>,
    pub(crate) clocks: Vec<Clock>,
    pub(crate) units: Vec<Unit>,
}

/// The result of reading a trace.
pub struct Reading<S> {
    /// One sink for each core that took part; at least one.
    pub sinks: Vec<S>,
    /// What the user must be told.
    pub findings: Findings,
}

impl Trace {
    /// Opens folders and files as one trace. No file stays open.
    pub fn open(paths: &[impl AsRef<Path>]) -> Result<Self, Error> {
        Self::open_with(paths, &Naming::Exact)
    }

    /// The same, for a reader that can do with less than every name.
    pub fn open_with(paths: &[impl AsRef<Path>], naming: &Naming) -> Result<Self, Error> {
        index::open(&paths.iter().map(AsRef::as_ref).collect::<Vec<_>>(), naming)
    }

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
        let plan = Plan::new(self, selection, progress);
        let new_worker = || (new_sink(), Ok(Tally::default()));
        let workers = parallel::share(self.units.len(), new_worker, |(sink, result), unit| {
            if let Ok(tally) = result {
                match plan.read(&self.units[unit], sink) {
                    Ok(more) => tally.add(more),
                    Err(error) => *result = Err(error),
                }
            }
        });
        let (mut sinks, mut tally) = (Vec::new(), Tally::default());
        for (sink, result) in workers {
            tally.add(result?);
            sinks.push(sink);
        }
        Ok(Reading { sinks, findings: Findings::new(self, &tally, selection) })
    }

    /// Forgets all but the last few megabytes of each thread that has no tasks or inline names. Each block
    /// lists the ranges open at its start, so what is open stays, though without the arguments of the oldest.
    pub fn keep_recent(&mut self) {
        const BLOCKS: usize = 32;
        for unit in self.units.iter_mut().filter(|unit| !unit.keyed) {
            for &(file, stream) in unit.threads.iter().flat_map(|(_, streams)| streams) {
                let Stream { blocks, flags, .. } = &mut self.files[file].streams[stream];
                if *flags & FLAG_NAMES != 0 {
                    continue;
                }
                let old = blocks.drain(..blocks.len().saturating_sub(BLOCKS));
                unit.bytes -= old.map(|block| u64::from(block.head.length)).sum::<u64>();
            }
        }
    }

    /// The size of all records.
    pub fn bytes(&self) -> u64 {
        self.units.iter().map(|unit| unit.bytes).sum()
    }

    /// When the first process began to record.
    pub fn start_ns(&self) -> u64 {
        self.processes
            .iter()
            .map(|process| process.first_ns.saturating_add_signed(process.shift_ns))
            .min()
            .unwrap_or(0)
    }

    /// The last moment that any process is known to have lived.
    pub fn end_ns(&self) -> u64 {
        self.processes
            .iter()
            .map(|process| process.last_ns.saturating_add_signed(process.shift_ns))
            .max()
            .unwrap_or(0)
    }

    /// The name with this id.
    #[inline]
    pub fn name(&self, id: NameId) -> &Name {
        &self.names[id.0 as usize]
    }

    /// An event's argument with this key.
    pub fn arg<'e>(&self, event: &crate::Event<'e>, key: &str) -> Option<&'e crate::Value> {
        event.details.args.iter().find(|arg| self.name(arg.0).text == key).map(|arg| &arg.1)
    }

    /// The thread with this id.
    #[inline]
    pub fn thread(&self, id: ThreadId) -> &Thread {
        &self.threads[id.0 as usize]
    }

    /// The process of a thread.
    #[inline]
    pub fn process_of(&self, id: ThreadId) -> &Process {
        &self.processes[self.thread(id).process]
    }
}
