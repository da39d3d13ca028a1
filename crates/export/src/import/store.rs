//! Where the events of all files go as they are read.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use rangemark_analysis::sorter::ExternalSorter;
use rangemark_format::fields;
use rangemark_trace::{Kind, Source};

use super::events::{self, DeviceEvent, HostEvent, RowTimes};
use super::names::{InternedName, NameInterner};
use super::repeats::{Repeats, ThreadAndText};
use super::rows::{
    CallExtent, CallRow, CorrelationKey, LatestFirst, LauncherRow, RowPosition, StoredKind, StoredWork,
    ThreadKey, UnplacedWorkRow,
};
use super::runs::ProfilerRun;
use super::spool::{self, SpooledText, TextSpool};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct RunProcess {
    pub run: usize,
    pub pid: u32,
}

/// The processes of all runs, numbered as they first appear.
#[derive(Default)]
pub struct RunProcesses {
    pub list: Vec<RunProcess>,
    indices: BTreeMap<RunProcess, u32>,
}

impl RunProcesses {
    /// What has no thread goes to the main one.
    pub fn thread_key(&mut self, run: usize, pid: u32, tid: u32) -> ThreadKey {
        let process = *self.indices.entry(RunProcess { run, pid }).or_insert_with_key(|&process| {
            self.list.push(process);
            self.list.len() as u32 - 1
        });
        ThreadKey { process, tid: if tid == 0 { pid } else { tid } }
    }
}

pub struct RowStore {
    pub runs: Vec<ProfilerRun>,
    pub processes: RunProcesses,
    pub repeats: Repeats,
    pub names: NameInterner,
    pub texts_with_fields: TextSpool,
    pub calls: ExternalSorter<CallRow>,
    pub launchers: ExternalSorter<LauncherRow>,
    pub work: ExternalSorter<UnplacedWorkRow>,
}

impl RowStore {
    pub fn new(scratch: &Path) -> io::Result<Self> {
        Ok(Self {
            runs: Vec::new(),
            processes: RunProcesses::default(),
            repeats: Repeats::new(scratch),
            names: NameInterner::default(),
            texts_with_fields: TextSpool::new(scratch)?,
            calls: ExternalSorter::new(scratch),
            launchers: ExternalSorter::new(scratch),
            work: ExternalSorter::new(scratch),
        })
    }

    /// Returns its index.
    pub fn add_run(&mut self, run: ProfilerRun) -> usize {
        self.runs.push(run);
        self.runs.len() - 1
    }

    pub fn add_host_event(&mut self, run: usize, event: &HostEvent<'_>) -> io::Result<()> {
        let HostEvent { pid, tid, correlation, times, .. } = *event;
        let RowTimes { start_ns, end_ns } = times;
        let (name, text_with_fields) = self.split_name(event)?;
        let kind = if self.names.source(name) == Source::Roctx { kind_of_marker(event) } else { Kind::Range };
        let thread = self.processes.thread_key(run, pid, tid);
        self.runs[run].threads.add_call(pid, thread.tid, start_ns);
        let part = self.repeats.add(run, times, pid, ThreadAndText { tid, text: name.text })?;
        let call = CallExtent { thread, start_ns, end: LatestFirst::new(end_ns.max(start_ns)) };
        if correlation != 0 {
            self.launchers
                .push(LauncherRow { key: CorrelationKey { run: run as u64, correlation }, call })?;
        }
        let position = RowPosition { call, correlation };
        self.calls.push(CallRow {
            position,
            kind: StoredKind::new(kind),
            name,
            part,
            end_ns,
            text_with_fields,
        })
    }

    /// The event's name without any fields, and its whole text if it has some.
    fn split_name(&mut self, event: &HostEvent<'_>) -> io::Result<(InternedName, SpooledText)> {
        if events::is_marker(event.domain) && event.name.len() <= spool::MAX_TEXT_BYTES {
            if let Some(split) = fields::split(event.name) {
                let name = self.names.intern(event.domain, &split.name.concat())?;
                return Ok((name, self.texts_with_fields.add(event.name)?));
            }
        }
        Ok((self.names.intern(event.domain, event.name)?, SpooledText::EMPTY))
    }

    pub fn add_device_event(&mut self, run: usize, event: &DeviceEvent<'_>) -> io::Result<()> {
        let DeviceEvent { tid, correlation, times, .. } = *event;
        let name = self.names.intern(b"HIP", event.name)?;
        // No process has such a pid.
        let owner = u32::MAX - event.operation.kind() as u32;
        let part = self.repeats.add(run, times, owner, ThreadAndText { tid, text: name.text })?;
        self.runs[run].threads.add_work(tid);
        let key = CorrelationKey { run: run as u64, correlation };
        self.work.push(UnplacedWorkRow {
            key,
            start_ns: times.start_ns,
            part,
            tid,
            work: StoredWork::new(name, event),
        })
    }
}

fn kind_of_marker(event: &HostEvent<'_>) -> Kind {
    let may_be_mark = matches!(event.marker_kind, Some(Kind::Mark) | None);
    if may_be_mark && event.times.start_ns == event.times.end_ns {
        return Kind::Mark;
    }
    // ROCm 6 gives a start/stop range no thread.
    if event.marker_kind == Some(Kind::Task) || event.tid == 0 { Kind::Task } else { Kind::Range }
}
