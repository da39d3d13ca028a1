//! A trace, opened.

use std::path::{Path, PathBuf};

use rangemark_format::block::FLAG_NAMES;

use crate::clock::HostClock;
use crate::device::{ArgumentKeys, Device, Queue};
use crate::error::Error;
use crate::index::{self, Index, IndexedFile, ThreadGroup};
use crate::model::{Event, Name, NameId, Naming, Process, Thread, ThreadId, Value};
use crate::parallel::{self, RunWorkers};
use crate::runs::RecordedRun;

/// Any number of files, indexed. It can be read any number of times, and gives the same events each
/// time, even while the traced program runs on.
pub struct Trace {
    /// In order of rank, host and start. A reader of samples adds those that made no annotation, after these.
    pub processes: Vec<Process>,
    /// In order of process and tid, and likewise.
    pub threads: Vec<Thread>,
    /// Every name. The texts may be changed before reading.
    pub names: Vec<Name>,
    /// In order of their labels' ids. Devices of two hosts may have the same text as their label.
    pub devices: Vec<Device>,
    /// Likewise.
    pub queues: Vec<Queue>,
    /// The wall time, in nanoseconds since 1970, at which the trace's clock was 0. Imports have none.
    pub boot_moment_ns: Option<u64>,
    /// What `rangemark record` ran, oldest first in each folder.
    pub runs: Vec<RecordedRun>,
    /// The files of stack samples, which only the command reads.
    pub sample_files: Vec<PathBuf>,
    /// Above every event's id, and about a quarter of [`bytes`](Self::bytes).
    pub id_limit: u64,
    pub(crate) argument_keys: ArgumentKeys,
    /// The patterns that names were folded into.
    pub(crate) folded: Vec<String>,
    /// Events of processes that have no file.
    pub(crate) lost_without_file: u64,
    /// A sentence for each file that could not be used.
    pub(crate) skipped_files: Vec<String>,
    pub(crate) files: Vec<IndexedFile>,
    pub(crate) clocks: Vec<HostClock>,
    pub(crate) groups: Vec<ThreadGroup>,
    pub(crate) run_workers: RunWorkers,
}

impl Trace {
    /// Opens folders and files as one trace. No file stays open.
    pub fn open(paths: &[impl AsRef<Path>]) -> Result<Self, Error> {
        Self::open_with(paths, &Naming::Exact)
    }

    /// The same, for a reader that can do with less than every name.
    pub fn open_with(paths: &[impl AsRef<Path>], naming: &Naming) -> Result<Self, Error> {
        Self::open_on(&Vec::from_iter(paths.iter().map(AsRef::as_ref)), naming, parallel::on_all_cores)
    }

    pub(crate) fn open_on(paths: &[&Path], naming: &Naming, run_workers: RunWorkers) -> Result<Self, Error> {
        Ok(Self::of_index(index::open(paths, naming, run_workers)?, run_workers))
    }

    pub(crate) fn of_index(index: Index, run_workers: RunWorkers) -> Self {
        Self {
            processes: index.processes,
            threads: index.threads,
            names: index.names.names,
            devices: index.names.devices,
            queues: index.names.queues,
            boot_moment_ns: index.boot_moment_ns,
            runs: index.runs,
            sample_files: index.sample_files,
            id_limit: index.id_limit,
            argument_keys: index.names.argument_keys,
            folded: index.names.folded_patterns,
            lost_without_file: index.lost_without_file,
            skipped_files: index.skipped_files,
            files: index.files,
            clocks: index.clocks,
            groups: index.groups,
            run_workers,
        }
    }

    /// Forgets all but the last few megabytes of each thread that has no tasks or inline names. Each block
    /// lists the ranges open at its start, so what is open stays, though without the arguments of the oldest.
    #[inline]
    pub fn keep_recent(&mut self) {
        const BLOCKS: usize = 32;
        for group in &mut self.groups {
            for member in &group.streams {
                let stream = &mut self.files[member.file].streams[member.stream];
                if group.is_keyed || stream.flags & FLAG_NAMES != 0 {
                    continue;
                }
                for old in stream.blocks.drain(..stream.blocks.len().saturating_sub(BLOCKS)) {
                    group.bytes -= u64::from(old.head.length);
                }
            }
        }
    }

    /// The size of all records.
    #[inline]
    pub fn bytes(&self) -> u64 {
        self.groups.iter().map(|group| group.bytes).sum()
    }

    /// Whether any record has a key. Device work counts too.
    #[inline]
    pub fn has_tasks_or_links(&self) -> bool {
        self.groups.iter().any(|group| group.is_keyed)
    }

    /// Whether a flight recorder has dropped old events.
    pub fn has_wrapped(&self) -> bool {
        self.files.iter().any(|file| file.has_wrapped)
    }

    /// What takes `CLOCK_BOOTTIME` of the boot with this key to the trace's clock, if a process of it has recorded.
    #[inline]
    pub fn boot_offset_ns(&self, boot_key: u64) -> Option<u64> {
        Some(self.clocks[self.files.iter().find(|file| file.boot_key == boot_key)?.clock].offset_ns)
    }

    /// The same for a process that has recorded, with its shift.
    #[inline]
    pub fn boot_offset_of(&self, process: usize) -> Option<u64> {
        Some(self.offset_of(self.files.iter().find(|file| file.process == process)?))
    }

    pub(crate) fn offset_of(&self, file: &IndexedFile) -> u64 {
        self.clocks[file.clock].offset_ns.wrapping_add_signed(self.processes[file.process].shift_ns)
    }

    /// When the first process began to record.
    pub fn start_ns(&self) -> u64 {
        let mut start_ns = if self.processes.is_empty() { 0 } else { u64::MAX };
        for process in &self.processes {
            start_ns = start_ns.min(process.shifted_first_ns());
        }
        start_ns
    }

    /// The last moment that any process is known to have lived.
    pub fn end_ns(&self) -> u64 {
        let mut end_ns = 0;
        for process in &self.processes {
            end_ns = end_ns.max(process.shifted_last_ns());
        }
        end_ns
    }

    #[inline]
    pub fn name(&self, id: NameId) -> &Name {
        &self.names[id.0 as usize]
    }

    #[inline]
    pub fn thread(&self, id: ThreadId) -> &Thread {
        &self.threads[id.0 as usize]
    }

    #[inline]
    pub fn process_of(&self, id: ThreadId) -> &Process {
        &self.processes[self.thread(id).process]
    }

    /// The device with this label. A file may have only the label: if it is damaged, or had too many names.
    #[inline]
    pub fn device(&self, label: NameId) -> Option<&Device> {
        Some(&self.devices[self.devices.binary_search_by_key(&label, |device| device.label).ok()?])
    }

    /// The queue with this label. In format 1 only those with a number are known.
    #[inline]
    pub fn queue(&self, label: NameId) -> Option<&Queue> {
        Some(&self.queues[self.queues.binary_search_by_key(&label, |queue| queue.label).ok()?])
    }

    /// An event's argument with this key.
    #[inline]
    pub fn arg<'e>(&self, event: &Event<'e>, key: &str) -> Option<&'e Value> {
        let (_, value) = event.details.args.iter().find(|(id, _)| self.name(*id).text == key)?;
        Some(value)
    }
}
