//! Reading rocprofv3's CSV tables. Each is known by its header, and columns by their titles, in any order.
//!
//! Each module uses only those before it: `numbers`, `cells`, `content`, `table`, `work`.

mod cells;
mod content;
mod numbers;
mod table;
mod work;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use rustc_hash::FxHashMap;

use super::decode;
use super::events::{self, DeviceEvent, HostEvent, RowTimes};
use super::repeats::InputFormat;
use super::runs::ProfilerRun;
use super::store::RowStore;
use crate::rocprof::agents::{self, AgentInfo};
pub use content::CsvContent;
use numbers::RoundingDetector;
use table::CsvColumn;
pub use table::CsvTable;
use work::WorkColumns;

/// Which run each row belongs to. rocprofv3 writes a set of files for each run. `rocpd convert` writes any number
/// of runs into one set, where only the `Guid` column tells them apart.
#[derive(Default)]
pub struct CsvRuns {
    /// What the names of the files being read say.
    template: ProfilerRun,
    without_guid: Option<usize>,
    by_guid: FxHashMap<Vec<u8>, usize>,
}

impl CsvRuns {
    /// The next tables are of another set of files.
    pub fn start_set(&mut self, template: ProfilerRun) {
        self.template = template;
        self.without_guid = None;
    }

    /// The index of a row's run in the store, to which it is added if it is new.
    fn find_or_add(&mut self, guid: Option<&[u8]>, store: &mut RowStore) -> usize {
        let add = || {
            let guid = String::from_utf8_lossy(guid.unwrap_or_default()).into();
            store.add_run(ProfilerRun { guid, ..self.template.clone() })
        };
        match guid {
            Some(guid) => *self.by_guid.entry(guid.to_ascii_lowercase()).or_insert_with(add),
            None => *self.without_guid.get_or_insert_with(add),
        }
    }
}

/// Adds a table's rows to those of their runs.
pub fn read(table: CsvTable, store: &mut RowStore, runs: &mut CsvRuns, accept_rounded: bool) -> Result<()> {
    let guid = table.optional_column("Guid");
    let format = if guid.is_some() { InputFormat::ConvertedCsv } else { InputFormat::Csv };
    store.repeats.start_file(&table.path, format);
    let mut reader = CsvImporter {
        table,
        store,
        runs,
        guid,
        runs_seen: BTreeSet::new(),
        rounding: RoundingDetector::default(),
    };
    let result = match reader.table.content {
        CsvContent::Agents => reader.read_agents(),
        CsvContent::Calls => reader.read_calls(),
        CsvContent::Kernels | CsvContent::Copies => reader.read_work(),
        CsvContent::Other(_) => Ok(()),
    };
    let path = reader.table.path.display();
    result.map_err(decode::explain_eof).with_context(|| format!("{path}, line {}", reader.table.line))?;
    if let Some(line) = reader.rounding.rounded_from_line() {
        let finding = "every time ends in 0, so a spreadsheet has rounded them to 15 digits";
        ensure!(
            accept_rounded,
            "{path}, line {line}: {finding}; import the original file, or pass --accept-rounded"
        );
        reader.note(finding);
    }
    Ok(())
}

struct CsvImporter<'a> {
    table: CsvTable,
    store: &'a mut RowStore,
    runs: &'a mut CsvRuns,
    guid: Option<CsvColumn>,
    /// Those that its rows have been of.
    runs_seen: BTreeSet<usize>,
    rounding: RoundingDetector,
}

impl CsvImporter<'_> {
    /// The run of the current row.
    fn run(&mut self) -> Result<usize> {
        let run = match self.guid {
            Some(column) => self.runs.find_or_add(Some(&self.table.symbol(column)?), self.store),
            None => self.runs.find_or_add(None, self.store),
        };
        self.runs_seen.insert(run);
        Ok(run)
    }

    fn note(&mut self, finding: &str) {
        for &run in &self.runs_seen {
            self.store.runs[run].notes.push(format!("{}: {finding}", self.table.path.display()));
        }
    }

    fn times(&mut self, start: CsvColumn, end: CsvColumn) -> Result<RowTimes> {
        let start_ns = self.table.number(start)?;
        let end_ns = self.table.number(end)?;
        let has_lost_digits = !self.table.has_line_ending() && end_ns <= start_ns / 10;
        ensure!(!has_lost_digits, "the file is cut off in {}", end.title);
        for ns in [start_ns, end_ns] {
            ensure!(i64::try_from(ns).is_ok(), "{ns} ns is no possible time");
            self.rounding.add(ns, self.table.line);
        }
        Ok(RowTimes { start_ns, end_ns })
    }

    fn read_calls(&mut self) -> Result<()> {
        let domain = self.table.column("Domain")?;
        let function = self.table.column("Function")?;
        let start = self.table.column("Start_Timestamp")?;
        let end = self.table.column("End_Timestamp")?;
        let pid = self.table.column("Process_Id")?;
        let tid = self.table.column("Thread_Id")?;
        let correlation = self.table.optional_column("Correlation_Id");
        let mut lacks_texts = false;
        while self.table.advance(function)? {
            let times = self.times(start, end)?;
            let run = self.run()?;
            let table = &self.table;
            let domain = table.symbol(domain)?;
            let is_marker = events::is_marker(&domain);
            let name = if is_marker { table.text(function).into() } else { table.symbol(function)? };
            lacks_texts |= is_marker && events::marker_kind(&name).is_some();
            let event = HostEvent {
                domain: &domain,
                name: &name,
                marker_kind: None,
                pid: table.id(pid)?,
                tid: table.id(tid)?,
                correlation: table.optional_number(correlation)?.unwrap_or(0),
                times,
            };
            self.store.add_host_event(run, &event)?;
        }
        if lacks_texts && self.guid.is_some() {
            self.note("`rocpd convert` has left out the markers' texts, which the database has");
        }
        Ok(())
    }

    fn read_work(&mut self) -> Result<()> {
        let has_kernels = self.table.content == CsvContent::Kernels;
        let name = self.table.column(if has_kernels { "Kernel_Name" } else { "Direction" })?;
        let start = self.table.column("Start_Timestamp")?;
        let end = self.table.column("End_Timestamp")?;
        let tid = self.table.optional_column("Thread_Id");
        let correlation = self.table.optional_column("Correlation_Id");
        let stream = self.table.optional_column("Stream_Id");
        let columns = WorkColumns::find(&self.table);
        while self.table.advance(name)? {
            let times = self.times(start, end)?;
            let run = self.run()?;
            let table = &self.table;
            let tid = match tid {
                Some(column) if !table.is_blank(column) => table.id(column)?,
                _ => 0,
            };
            let correlation = table.optional_number(correlation)?.unwrap_or(0);
            let name = &table.symbol(name)?;
            let agents = &self.store.runs[run].agents;
            let operation = if has_kernels {
                columns.kernel(table, agents)?
            } else {
                columns.copy(table, name, agents)?
            };
            let stream = table.optional_number(stream)?;
            self.store
                .add_device_event(run, &DeviceEvent { name, tid, correlation, times, stream, operation })?;
        }
        Ok(())
    }

    fn read_agents(&mut self) -> Result<()> {
        let agent_type = self.table.column("Agent_Type")?;
        let columns: Vec<_> =
            agents::columns().filter_map(|title| self.table.optional_column(title)).collect();
        let mut agents_by_run = BTreeMap::<usize, Vec<AgentInfo>>::new();
        while self.table.advance(agent_type)? {
            // This must be sound. The other numbers only describe the hardware: one that has been rounded becomes 0.
            self.table.number(self.table.column("Logical_Node_Id")?)?;
            let agent = AgentInfo::from_cells(|title| {
                let cell = self.table.text(*columns.iter().find(|column| column.title == title)?);
                if agents::is_text(title) {
                    Some(String::from_utf8_lossy(cell).trim().into())
                } else {
                    Some(numbers::whole(cell).ok()?.into())
                }
            });
            agents_by_run.entry(self.run()?).or_default().push(agent);
        }
        for (run, agents) in agents_by_run {
            self.store.runs[run].agents = agents;
        }
        Ok(())
    }
}
