//! Reading rocprofv3's JSON. It may be gigabytes, with the names before or after the records that use them,
//! so it is streamed twice: once for the names, and once for the records.

use std::collections::HashMap;
use std::fmt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rangemark_trace::Kind;
use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::decode;
use super::identify::{Other, Relation};
use super::records::{Head, Record, Strings};
use super::repeats::Origin;
use super::rows::{self, Call, Number, Rows, Work};
use super::runs::Run;
use crate::rocprof::agents;

pub const ROOT: &str = "rocprofiler-sdk-tool";

/// Adds each process in the file as a run. If it has no records at all, says what it is.
pub fn read(path: &Path, rows: &mut Rows) -> Result<Option<Other>> {
    #[derive(Deserialize)]
    struct Heads {
        #[serde(rename = "rocprofiler-sdk-tool")]
        processes: Option<Vec<Head>>,
    }
    let Some(heads) = serde_json::from_reader::<_, Heads>(decode::text(path)?)?.processes else {
        return Ok(Some(Relation::Unknown.that("is not rocprofv3's JSON")));
    };
    if heads.iter().all(|head| head.strings.is_none()) {
        return Ok(Some(Relation::Redundant.that("has rocprofv3's configuration, not events")));
    }
    rows.repeats.start_file(path, Origin::Json);
    let first_run = rows.runs.len();
    let processes: Vec<_> = heads.into_iter().map(|head| Process::new(head, rows)).collect();
    let mut file = serde_json::Deserializer::from_reader(decode::text(path)?);
    Walk { level: Level::File, rows, processes: &processes, run: first_run }.deserialize(&mut file)?;
    Ok(None)
}

struct Process {
    head: Head,
    strings: Strings,
    /// Logical ids by handle.
    agents: HashMap<u64, u64>,
    /// Indices of symbols by kernel id.
    kernels: HashMap<u64, usize>,
}

impl Process {
    fn new(mut head: Head, rows: &mut Rows) -> Self {
        let with_handle =
            |agent: &agents::Agent| Some((agent.get("id")?["handle"].as_u64()?, agents::logical_id(agent)));
        let agents = head.agents.iter().filter_map(with_handle).collect();
        let mut run = Run::default();
        if let Some(program) = head.metadata.command.first() {
            run.set_program(&String::from_utf8_lossy(&program.0));
        }
        (run.host, run.pid) = (head.metadata.node.hostname.clone(), Some(head.metadata.pid));
        run.agents = std::mem::take(&mut head.agents);
        rows.runs.push(run);
        let kernels = head.kernel_symbols.iter().enumerate().map(|(index, symbol)| (symbol.kernel_id, index));
        Self { kernels: kernels.collect(), strings: head.strings.take().unwrap_or_default(), head, agents }
    }

    fn add(&self, record: &Record, rows: &mut Rows, run: usize) -> Result<()> {
        let strings = &self.strings;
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
        let what = rows::marker_kind(operation);
        let message = if what.is_some() { strings.marker_api.get(correlation)? } else { None };
        let name = message.as_deref().unwrap_or(operation);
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
