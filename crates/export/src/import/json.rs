//! Reading rocprofv3's JSON. It may be gigabytes, with the names before or after the records that use them,
//! so it is streamed twice: once for the names, and once for the records.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::{fmt, io};

use anyhow::{Context, Result, ensure};
use rangemark_recorder::limits::TOO_MANY_NAMES;
use rangemark_trace::Kind;
use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::records::{Bytes, Head, Message, Record};
use super::rows::{Call, Number, Rows, Run, Texts, Work};
use super::sheet::UTF8_MARK;
use crate::rocprof::agents;

const ROOT: &str = "rocprofiler-sdk-tool";

/// Adds each process in the file as a run. False if the file is some other JSON.
pub fn read(path: &Path, rows: &mut Rows) -> Result<bool> {
    #[derive(Deserialize)]
    struct Heads {
        #[serde(rename = "rocprofiler-sdk-tool")]
        processes: Option<Vec<Head<Messages>>>,
    }
    let mut file = open(path)?;
    let Some(heads) = Heads::deserialize(&mut file)?.processes else { return Ok(false) };
    file.end()?;
    let first_run = rows.runs.len();
    let processes: Vec<_> = heads.into_iter().map(|head| Process::new(head, rows)).collect();
    Walk { level: Level::File, rows, processes: &processes, run: first_run }.deserialize(&mut open(path)?)?;
    Ok(true)
}

fn open(path: &Path) -> io::Result<serde_json::Deserializer<serde_json::de::IoRead<BufReader<File>>>> {
    let mut file = BufReader::with_capacity(1 << 16, File::open(path)?);
    if file.fill_buf()?.starts_with(UTF8_MARK) {
        file.consume(UTF8_MARK.len());
    }
    Ok(serde_json::Deserializer::from_reader(file))
}

/// The markers' texts, which the file repeats for every record.
#[derive(Default)]
struct Messages {
    texts: Vec<Box<[u8]>>,
    /// By correlation id.
    sorted: Vec<(u64, Option<u32>)>,
}

impl<'de> Deserialize<'de> for Messages {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_seq(Self::default())
    }
}

impl<'de> Visitor<'de> for Messages {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an array of markers' texts")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut array: A) -> Result<Self, A::Error> {
        let mut texts = Texts::default();
        while let Some(Message { key, value: Bytes(text) }) = array.next_element()? {
            self.sorted.push((key, texts.id(&text)));
        }
        self.sorted.sort_unstable();
        Ok(Self { texts: texts.into_list(), ..self })
    }
}

impl Messages {
    fn get(&self, correlation: u64) -> Option<&[u8]> {
        let index = self.sorted.binary_search_by_key(&correlation, |message| message.0).ok()?;
        Some(self.sorted[index].1.map_or(TOO_MANY_NAMES.as_bytes(), |text| &self.texts[text as usize]))
    }
}

struct Process {
    head: Head<Messages>,
    /// Logical ids by handle.
    agents: HashMap<u64, u64>,
    /// Indices of symbols by kernel id.
    kernels: HashMap<u64, usize>,
}

impl Process {
    fn new(mut head: Head<Messages>, rows: &mut Rows) -> Self {
        let with_handle =
            |agent: &agents::Agent| Some((agent.get("id")?["handle"].as_u64()?, agents::logical_id(agent)));
        let agents = head.agents.iter().filter_map(with_handle).collect();
        let program = head.metadata.command.first().map(|word| String::from_utf8_lossy(&word.0));
        let mut run = Run::default();
        run.program = program.and_then(|path| path.rsplit('/').next().map(String::from)).unwrap_or_default();
        (run.host, run.pid) = (head.metadata.node.hostname.clone(), Some(head.metadata.pid));
        run.agents = std::mem::take(&mut head.agents);
        rows.runs.push(run);
        let kernels = head.kernel_symbols.iter().enumerate().map(|(index, symbol)| (symbol.kernel_id, index));
        Self { kernels: kernels.collect(), head, agents }
    }

    fn add(&self, record: &Record, rows: &mut Rows, run: usize) -> Result<()> {
        let strings = &self.head.strings;
        let kind = strings
            .buffer_records
            .get(record.kind)
            .with_context(|| format!("kind {} has no name", record.kind))?;
        let operation = || {
            let name = kind.operations.get(record.operation).map(String::as_bytes);
            name.with_context(|| format!("operation {} of {} has no name", record.operation, kind.kind))
        };
        let (tid, correlation) = (record.thread_id, record.correlation_id.internal);
        let times = [record.start_timestamp, record.end_timestamp];
        ensure!(times.iter().all(|&ns| i64::try_from(ns).is_ok()), "a record has an impossible time");
        let agent = |handle: u64| Some(self.agents.get(&handle).copied().unwrap_or(handle));
        let mut work =
            Work { kind: Kind::Copy, name: b"", tid, correlation, times, numbers: Default::default() };
        let mut set = |number: Number, value| work.numbers[number as usize] = value;
        set(Number::Stream, record.stream_id.map(|stream| stream.handle));
        if let Some(dispatch) = &record.dispatch_info {
            let symbol = self.kernels.get(&dispatch.kernel_id).map(|&index| &self.head.kernel_symbols[index]);
            let (group, grid) = (&dispatch.workgroup_size, &dispatch.grid_size);
            for (number, value) in [
                (Number::Agent, agent(dispatch.agent_id.handle)),
                (Number::Queue, Some(dispatch.queue_id.handle)),
                (Number::KernelId, Some(dispatch.kernel_id)),
                (Number::DispatchId, dispatch.dispatch_id),
                (Number::GroupSegment, dispatch.group_segment_size),
                (Number::PrivateSegment, dispatch.private_segment_size),
                (Number::WorkgroupX, group.x),
                (Number::WorkgroupY, group.y),
                (Number::WorkgroupZ, group.z),
                (Number::GridX, grid.x),
                (Number::GridY, grid.y),
                (Number::GridZ, grid.z),
                (Number::Sgprs, symbol.and_then(|symbol| symbol.sgpr_count)),
                (Number::Vgprs, symbol.and_then(|symbol| symbol.arch_vgpr_count)),
                (Number::AccumVgprs, symbol.and_then(|symbol| symbol.accum_vgpr_count)),
            ] {
                set(number, value);
            }
            let names =
                symbol.into_iter().flat_map(|symbol| [&symbol.formatted_kernel_name, &symbol.kernel_name]);
            let name = names.map(|name| &name.0[..]).find(|name| !name.is_empty());
            let name = name.unwrap_or(if symbol.is_some() { b"" } else { b"(unknown kernel)" });
            return Ok(rows.work(run, Work { kind: Kind::Kernel, name, ..work })?);
        }
        if kind.kind == "MEMORY_COPY" {
            set(Number::Bytes, record.bytes);
            set(Number::SourceAgent, record.src_agent_id.and_then(|id| agent(id.handle)));
            set(Number::DestinationAgent, record.dst_agent_id.and_then(|id| agent(id.handle)));
            return Ok(rows.work(run, Work { name: operation()?, ..work })?);
        }
        let operation = operation()?;
        let what = match operation {
            b"roctxMarkA" => Some(Kind::Mark),
            b"roctxThreadRangeA" | b"roctxRangePushA" | b"roctxRangePop" => Some(Kind::Range),
            b"roctxProcessRangeA" | b"roctxRangeStartA" | b"roctxRangeStop" => Some(Kind::Task),
            _ => None,
        };
        let name = what.and_then(|_| strings.marker_api.get(correlation)).unwrap_or(operation);
        let (domain, pid) = (kind.kind.as_bytes(), self.head.metadata.pid);
        Ok(rows.call(run, Call { domain, name, kind: what, pid, tid, correlation, times })?)
    }
}

/// The way down to the records.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Level {
    File,
    Processes,
    Process,
    Tables,
    Records,
}

struct Walk<'a> {
    level: Level,
    rows: &'a mut Rows,
    /// This one and those after it.
    processes: &'a [Process],
    run: usize,
}

impl Walk<'_> {
    fn down(&mut self, level: Level) -> Walk<'_> {
        Walk { level, rows: self.rows, processes: self.processes, run: self.run }
    }
}

impl<'de> DeserializeSeed<'de> for Walk<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<(), D::Error> {
        match self.level {
            Level::Processes | Level::Records => from.deserialize_seq(self),
            _ => from.deserialize_map(self),
        }
    }
}

impl<'de> Visitor<'de> for Walk<'_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("rocprofv3's records")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut object: A) -> Result<(), A::Error> {
        while let Some(key) = object.next_key::<String>()? {
            let has_events = key.ends_with("_api") || key == "kernel_dispatch" || key == "memory_copy";
            match self.level {
                Level::File if key == ROOT => object.next_value_seed(self.down(Level::Processes))?,
                Level::Process if key == "buffer_records" => {
                    object.next_value_seed(self.down(Level::Tables))?
                }
                Level::Tables if has_events => object.next_value_seed(self.down(Level::Records))?,
                Level::Tables => {
                    let count = object.next_value::<Vec<IgnoredAny>>()?.len();
                    let note = (count > 0).then(|| format!("not imported: the {key} records ({count})"));
                    self.rows.runs[self.run].notes.extend(note);
                }
                _ => drop(object.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut array: A) -> Result<(), A::Error> {
        while let Some((process, later)) = self.processes.split_first() {
            if self.level == Level::Processes {
                array.next_element_seed(self.down(Level::Process))?;
                (self.processes, self.run) = (later, self.run + 1);
            } else if let Some(record) = array.next_element()? {
                process.add(&record, self.rows, self.run).map_err(de::Error::custom)?;
            } else {
                break;
            }
        }
        Ok(())
    }
}
