//! The rows of all files, kept on disk until they can be put in each thread's order.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::Path;

use rangemark_format::fields;
use rangemark_format::limits::TOO_MANY_NAMES;
use rangemark_trace::{Kind, Source};

use super::marker_fields::{Spool, Spooled};
use super::repeats::{Fingerprint, Repeats};
use super::runs::Run;
use super::sorter::{Sorted, Sorter};

/// Names are the one thing that stays in memory. Each counts for its text and this much more.
const NAME_OVERHEAD: usize = 64;
const MAX_NAME_BYTES: usize = 96 << 20;

/// Texts, numbered in order of arrival.
#[derive(Default)]
struct Texts {
    ids: HashMap<Box<[u8]>, u32>,
    bytes: usize,
}

impl Texts {
    /// `None` once there are too many.
    fn id(&mut self, text: &[u8]) -> Option<u32> {
        self.ids.get(text).copied().or_else(|| (self.bytes < MAX_NAME_BYTES).then(|| self.add(text)))
    }

    /// Adds a text whatever the limit.
    fn add(&mut self, text: &[u8]) -> u32 {
        let next = self.ids.len() as u32;
        self.bytes += text.len() + NAME_OVERHEAD;
        *self.ids.entry(text.into()).or_insert(next)
    }

    fn into_list(self) -> Vec<Box<[u8]>> {
        let mut list = vec![Box::default(); self.ids.len()];
        self.ids.into_iter().for_each(|(text, id)| list[id as usize] = text);
        list
    }
}

/// A marker or an API call.
pub struct Call<'a> {
    /// As rocprofv3 names it.
    pub domain: &'a [u8],
    pub name: &'a [u8],
    /// If the file says.
    pub kind: Option<Kind>,
    pub pid: u32,
    pub tid: u32,
    pub correlation: u64,
    pub times: [u64; 2],
}

/// Whether rows of this domain are roctx's.
pub fn is_marker(domain: &[u8]) -> bool {
    domain.get(..6).is_some_and(|start| start.eq_ignore_ascii_case(b"MARKER"))
}

/// What a roctx function makes, if it takes a text.
pub fn marker_kind(function: &[u8]) -> Option<Kind> {
    match function {
        b"roctxMarkA" => Some(Kind::Mark),
        b"roctxThreadRangeA" | b"roctxRangePushA" | b"roctxRangePop" => Some(Kind::Range),
        b"roctxProcessRangeA" | b"roctxRangeStartA" | b"roctxRangeStop" => Some(Kind::Task),
        _ => None,
    }
}

/// What a file may say of device work.
#[derive(Clone, Copy)]
#[rustfmt::skip]
pub enum Number {
    Agent, Queue, Stream, KernelId, DispatchId, GroupSegment, PrivateSegment,
    WorkgroupX, WorkgroupY, WorkgroupZ, GridX, GridY, GridZ,
    Sgprs, Vgprs, AccumVgprs, Bytes, SourceAgent, DestinationAgent,
}

pub const NUMBERS: usize = Number::DestinationAgent as usize + 1;

#[rustfmt::skip]
impl Number {
    /// The keys of the arguments that they become. The first two become the device and the queue.
    pub const KEYS: [&str; NUMBERS] = [
        "", "", "stream", "kernel_id", "dispatch_id", "group_segment_size", "private_segment_size",
        "workgroup_size_x", "workgroup_size_y", "workgroup_size_z", "grid_size_x", "grid_size_y", "grid_size_z",
        "sgpr_count", "vgpr_count", "accum_vgpr_count", "bytes", "src_agent", "dst_agent",
    ];
    pub const AGENT_COLUMNS: [(Self, &str); 3] = [
        (Self::Agent, "Agent_Id"), (Self::SourceAgent, "Source_Agent_Id"),
        (Self::DestinationAgent, "Destination_Agent_Id"),
    ];
    pub const COLUMNS: [(Self, &str); 18] = [
        (Self::Queue, "Queue_Id"), (Self::Stream, "Stream_Id"), (Self::Bytes, "Bytes"),
        (Self::KernelId, "Kernel_Id"), (Self::DispatchId, "Dispatch_Id"),
        (Self::GroupSegment, "LDS_Block_Size"), (Self::GroupSegment, "Group_Segment_Size"),
        (Self::PrivateSegment, "Scratch_Size"), (Self::PrivateSegment, "Private_Segment_Size"),
        (Self::WorkgroupX, "Workgroup_Size_X"), (Self::WorkgroupY, "Workgroup_Size_Y"),
        (Self::WorkgroupZ, "Workgroup_Size_Z"),
        (Self::GridX, "Grid_Size_X"), (Self::GridY, "Grid_Size_Y"), (Self::GridZ, "Grid_Size_Z"),
        (Self::Sgprs, "SGPR_Count"), (Self::Vgprs, "VGPR_Count"), (Self::AccumVgprs, "Accum_VGPR_Count"),
    ];
}

/// A kernel or a copy.
pub struct Work<'a> {
    pub kind: Kind,
    pub name: &'a [u8],
    /// 0 if the file does not say, as for `correlation`.
    pub tid: u32,
    pub correlation: u64,
    pub times: [u64; 2],
    /// By [`Number`].
    pub numbers: [Option<u64>; NUMBERS],
}

/// A row's place in the trace: its process and thread, its start, the complement of its end, and its
/// correlation id. So an outer row sorts before those within it.
pub type Place = [u64; 4];

/// A call's place, its [`Label`], its true end if that is before its start, where its text lies if that has
/// fields, and its part (see `repeats`).
pub type CallRow = [u64; 8];

/// The place of the call that launched it, its [`Label`], its times, a bit for each number that it has, and
/// those. Until the call is found, its place is its run, its correlation id, its start, and its
/// part above its tid.
pub type WorkRow = [u64; WORK_WORDS];
const WORK_WORDS: usize = 8 + NUMBERS;

/// What a row is, and what it is called.
#[derive(Clone, Copy)]
pub struct Label {
    pub kind: Kind,
    pub domain: u16,
    pub text: u32,
}

impl Label {
    fn pack(self) -> u64 {
        (self.kind as u64) << 48 | u64::from(self.domain) << 32 | u64::from(self.text)
    }

    pub fn unpack(word: u64) -> Self {
        let kind = Kind::from_number((word >> 48) as u32).unwrap_or(Kind::Range);
        Self { kind, domain: (word >> 32) as u16, text: word as u32 }
    }
}

/// Everything, in each thread's order.
pub struct Ordered {
    pub runs: Vec<Run>,
    /// Each with its run and pid.
    pub processes: Vec<(usize, u32)>,
    pub domains: Vec<(Source, String)>,
    pub texts: Vec<Box<[u8]>>,
    pub texts_with_fields: Spooled,
    pub calls: Sorted<8>,
    pub work: Sorted<WORK_WORDS>,
}

pub struct Rows {
    pub runs: Vec<Run>,
    pub repeats: Repeats,
    pub nameless: u64,
    processes: BTreeMap<(usize, u32), u64>,
    /// rocprofv3's name for each, then the trace's.
    domains: Vec<(Vec<u8>, Source, String)>,
    texts: Texts,
    texts_with_fields: Spool,
    calls: Sorter<8>,
    /// The run and correlation id of each call, then the rest of its place.
    launchers: Sorter<5>,
    work: Sorter<WORK_WORDS>,
}

impl Rows {
    pub fn new(scratch: &Path) -> io::Result<Self> {
        let (runs, nameless, processes, domains, texts) = Default::default();
        let (repeats, texts_with_fields) = (Repeats::new(scratch)?, Spool::new(scratch)?);
        let (calls, launchers, work) = (Sorter::new(scratch)?, Sorter::new(scratch)?, Sorter::new(scratch)?);
        Ok(Self {
            runs,
            repeats,
            nameless,
            processes,
            domains,
            texts,
            texts_with_fields,
            calls,
            launchers,
            work,
        })
    }

    fn label(&mut self, kind: Kind, domain: &[u8], text: &[u8]) -> io::Result<Label> {
        let known = self.domains.iter().position(|known| known.0 == domain);
        let index = known.unwrap_or(self.domains.len());
        if index > 1000 {
            return Err(io::Error::other("more than 1000 different domains"));
        } else if known.is_none() {
            let word = String::from_utf8_lossy(domain).to_lowercase();
            let (source, name) = match word.split('_').next().unwrap_or_default() {
                "marker" => (Source::Roctx, "roctx"),
                "hsa" => (Source::Hsa, "hsa"),
                "level" => (Source::LevelZero, "level-zero"),
                "" => (Source::Hip, "hip"),
                library => (Source::Hip, library),
            };
            self.domains.push((domain.into(), source, name.into()));
        }
        let text = self.texts.id(text).unwrap_or_else(|| {
            self.nameless += 1;
            self.texts.add(TOO_MANY_NAMES.as_bytes())
        });
        Ok(Label { kind, domain: index as u16, text })
    }

    fn thread(processes: &mut BTreeMap<(usize, u32), u64>, run: usize, pid: u32, tid: u32) -> u64 {
        let next = processes.len() as u64;
        *processes.entry((run, pid)).or_insert(next) << 32 | u64::from(if tid == 0 { pid } else { tid })
    }

    pub fn call(&mut self, run: usize, call: Call<'_>) -> io::Result<()> {
        let Call { pid, tid, correlation, times: [start, end], .. } = call;
        let (mut label, whole_text) = match fields::split(call.name) {
            Some(split) if is_marker(call.domain) && Spool::takes(call.name) => (
                self.label(Kind::Range, call.domain, &split.name.concat())?,
                self.texts_with_fields.add(call.name)?,
            ),
            _ => (self.label(Kind::Range, call.domain, call.name)?, 0),
        };
        if self.domains[usize::from(label.domain)].1 == Source::Roctx {
            label.kind = match call.kind {
                Some(Kind::Mark) | None if start == end => Kind::Mark,
                // ROCm 6 gives a start/stop range no thread.
                _ if tid == 0 => Kind::Task,
                Some(Kind::Task) => Kind::Task,
                _ => Kind::Range,
            };
        }
        let thread = Self::thread(&mut self.processes, run, pid, tid);
        self.runs[run].add_call(pid, thread as u32, start);
        let fingerprint = Fingerprint { times: call.times, owner: pid, tid, text: label.text };
        let part = self.repeats.add(run, fingerprint)?;
        if correlation != 0 {
            self.launchers.push([run as u64, correlation, thread, start, !end.max(start)])?;
        }
        self.calls.push([thread, start, !end.max(start), correlation, label.pack(), end, whole_text, part])
    }

    pub fn work(&mut self, run: usize, work: Work<'_>) -> io::Result<()> {
        let Work { tid, correlation, times: [start, end], numbers, .. } = work;
        let label = self.label(work.kind, b"HIP", work.name)?;
        let owner = u32::MAX - work.kind as u32;
        let part = self.repeats.add(run, Fingerprint { times: work.times, owner, tid, text: label.text })?;
        let (label, part_and_tid) = (label.pack(), part << 32 | u64::from(tid));
        let present = numbers.iter().rev().fold(0, |bits, number| bits << 1 | u64::from(number.is_some()));
        let mut row = [0; WORK_WORDS];
        row[..8].copy_from_slice(&[run as u64, correlation, start, part_and_tid, label, start, end, present]);
        row[8..].copy_from_slice(&numbers.map(|number| number.unwrap_or(0)));
        self.runs[run].add_work(tid);
        self.work.push(row)
    }

    /// Finds the call that launched each piece of work: one that has its correlation id and its thread, and
    /// that began before the work ended.
    pub fn order(mut self, scratch: &Path) -> io::Result<Ordered> {
        let (mut unplaced, mut placed) = (self.work.finish()?, Sorter::new(scratch)?);
        let mut launchers = self.launchers.finish()?;
        let (mut key, mut candidates) = (None, Vec::new());
        let fallback_pids: Vec<_> = self.runs.iter().map(Run::fallback_pid).collect();
        while let Some(mut row) = unplaced.next_if(|_| true)? {
            let [run, correlation, _, part_and_tid, _, start, end, ..] = row;
            let (part, tid) = (part_and_tid >> 32, part_and_tid as u32);
            if self.repeats.is_dropped(part) {
                continue;
            }
            if key.replace([run, correlation]) != Some([run, correlation]) {
                candidates.clear();
                while let Some(call) = launchers.next_if(|call| call[..2] <= [run, correlation][..])? {
                    candidates.extend(Some(call).filter(|call| call[..2] == [run, correlation]));
                }
            }
            let fits = |call: &&[u64; 5]| (tid == 0 || call[2] as u32 == tid) && call[3] <= start.max(end);
            let place = match candidates.iter().filter(fits).max_by_key(|call| call[3]) {
                Some(&[_, _, thread, start, not_end]) => [thread, start, not_end, correlation],
                None => {
                    // It goes before every call, so as not to seem the work of whichever was open when it ran.
                    let (run, about, own_ns) = (run as usize, &self.runs[run as usize], start.min(end));
                    let pid = about.pids.get(&tid).copied().unwrap_or(fallback_pids[run]);
                    let thread = Self::thread(&mut self.processes, run, pid, tid);
                    [thread, about.first_call_ns.map_or(own_ns, |first| first.min(own_ns)), 0, 0]
                }
            };
            row[..4].copy_from_slice(&place);
            placed.push(row)?;
        }
        let mut calls = self.calls.finish()?;
        if self.repeats.has_dropped() {
            let mut kept = Sorter::new(scratch)?;
            while let Some(call @ [.., part]) = calls.next_if(|_| true)? {
                if !self.repeats.is_dropped(part) {
                    kept.push(call)?;
                }
            }
            calls = kept.finish()?;
        }
        let mut processes = vec![(0, 0); self.processes.len()];
        self.processes.into_iter().for_each(|(process, index)| processes[index as usize] = process);
        Ok(Ordered {
            runs: self.runs,
            processes,
            domains: self.domains.into_iter().map(|(_, source, name)| (source, name)).collect(),
            texts: self.texts.into_list(),
            texts_with_fields: self.texts_with_fields.finish()?,
            calls,
            work: placed.finish()?,
        })
    }
}
