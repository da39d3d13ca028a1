//! rocprofv3's CSV files.
//!
//! It quotes a cell by its column: text always, even a name that looks like a number, and numbers never. No
//! style of the `csv` crate does that, so the rows are put together here. A quote in a text is doubled.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::sync::Mutex;

use rangemark_trace::chunks::{Chunks, ExportInput};
use rangemark_trace::stats::Durations;
use rangemark_trace::timeline::{Timeline, TimelineOptions};
use rangemark_trace::{Event, Findings, Name, NameId, Sink, lock};
use rustc_hash::FxHashMap;

use super::stats::{RocprofStatistics, SinkDurations, StatsSubject, decimal, percentage};
use super::survey::{CopyColumns, Survey};
use super::tables::RocprofTable;
use super::{agents, marker_text};
use crate::json::{Append, render};

const AGENTS_FILE: &str = "agent_info.csv";
const DOMAIN_STATS_FILE: &str = "domain_stats.csv";

const HOST_COLUMNS: &str =
    "Domain Function Process_Id Thread_Id Correlation_Id Start_Timestamp End_Timestamp";
const KERNEL_COLUMNS: &str = "Kind Agent_Id Queue_Id Stream_Id Thread_Id Dispatch_Id Kernel_Id Kernel_Name \
    Correlation_Id Start_Timestamp End_Timestamp LDS_Block_Size Scratch_Size VGPR_Count Accum_VGPR_Count \
    SGPR_Count Workgroup_Size_X Workgroup_Size_Y Workgroup_Size_Z Grid_Size_X Grid_Size_Y Grid_Size_Z";
const COPY_COLUMNS: &str = "Kind Direction Stream_Id Source_Agent_Id Destination_Agent_Id \
    Correlation_Id Start_Timestamp End_Timestamp";
const STATS_COLUMNS: &str = "Name Calls TotalDurationNs AverageNs Percentage MinNs MaxNs StdDev";

/// `LDS_Block_Size` is the group segment, rounded up to this.
const LDS_BLOCK_BYTES: u64 = 512;
/// All processes share one set of files, so their statistics are kept as those of one.
const ALL_PROCESSES: usize = 0;

/// What [`write()`] may put in its folder.
pub fn files() -> Vec<String> {
    let mut files = vec![AGENTS_FILE.into(), DOMAIN_STATS_FILE.into()];
    for table in RocprofTable::ALL {
        files.extend([file_name(table, "trace"), file_name(table, "stats")]);
    }
    files
}

fn file_name(table: RocprofTable, what: &str) -> String {
    let stem = if table == RocprofTable::Kernel { "kernel" } else { table.key() };
    format!("{stem}_{what}.csv")
}

/// Writes the agents, and each table that has rows.
pub fn write(input: ExportInput<'_>, with_stats: bool, folder: &Path) -> io::Result<Findings> {
    let trace = input.trace;
    let survey = &Survey::new(input)?;
    let pids = &Timeline::new(trace, TimelineOptions::default()).pids;
    let mut name_cells = FxHashMap::default();
    for &(table, id) in &survey.host_names {
        let name = trace.name(id);
        name_cells.insert((table, id), render(|out| domain_and_function(out, table, name, &name.text)));
    }
    let append_rows = RocprofTable::ALL.map(|table| {
        let file = Mutex::new(LazyTableFile { folder, table, file: None });
        move |rows: Vec<u8>| lock(&file).append(&rows)
    });
    let mut statistics = RocprofStatistics::default();
    let mut findings = input.read(
        || CsvSink {
            survey,
            pids,
            name_cells: &name_cells,
            tables: append_rows.each_ref().map(|append| Chunks::new(append)),
            durations: SinkDurations::default(),
        },
        |sink| {
            statistics.merge(trace, sink.durations);
            sink.tables.into_iter().try_for_each(Chunks::finish)
        },
    )?;
    if with_stats {
        write_statistics(&statistics, folder)?;
    }
    fs::write(folder.join(AGENTS_FILE), agent_rows(survey))?;
    survey.add_notes(&mut findings);
    Ok(findings)
}

/// A table's file, which is created with its first rows.
struct LazyTableFile<'a> {
    folder: &'a Path,
    table: RocprofTable,
    file: Option<File>,
}

impl LazyTableFile<'_> {
    fn append(&mut self, rows: &[u8]) -> io::Result<()> {
        if let Some(file) = &mut self.file {
            return file.write_all(rows);
        }
        let columns = match self.table {
            RocprofTable::Kernel => KERNEL_COLUMNS,
            RocprofTable::Copy => COPY_COLUMNS,
            _ => HOST_COLUMNS,
        };
        let file = self.file.insert(File::create_new(self.folder.join(file_name(self.table, "trace")))?);
        file.write_all(&header(columns.split(' ')))?;
        file.write_all(rows)
    }
}

fn header<'a>(columns: impl Iterator<Item = &'a str>) -> Vec<u8> {
    format!("\"{}\"\n", columns.collect::<Vec<_>>().join("\",\"")).into()
}

fn quoted<'a>(out: &'a mut Vec<u8>, text: &str) -> &'a mut Vec<u8> {
    out.raw("\"");
    if text.contains('"') {
        out.raw(&text.replace('"', "\"\""));
    } else {
        out.raw(text);
    }
    out.raw("\"")
}

/// Cells that follow another.
fn number_cells(out: &mut Vec<u8>, numbers: &[u64]) {
    for &number in numbers {
        out.raw(",").number(number);
    }
}

fn agent_cell(out: &mut Vec<u8>, agent: u64) {
    out.raw(",\"Agent ").number(agent).raw("\"");
}

fn domain_and_function<'a>(
    out: &'a mut Vec<u8>,
    table: RocprofTable,
    name: &Name,
    text: &str,
) -> &'a mut Vec<u8> {
    quoted(out, &table.domain(name)).raw(",");
    quoted(out, text)
}

fn write_statistics(statistics: &RocprofStatistics<'_>, folder: &Path) -> io::Result<()> {
    let tables = statistics.of_process(ALL_PROCESSES);
    if tables.is_empty() {
        return Ok(());
    }
    for table in &tables {
        fs::write(folder.join(file_name(table.table, "stats")), statistics_rows(&table.by_name))?;
    }
    let domains: Vec<_> = tables.iter().map(|table| (table.domain.as_str(), &table.all)).collect();
    fs::write(folder.join(DOMAIN_STATS_FILE), statistics_rows(&domains))
}

fn statistics_rows(rows: &[(&str, &Durations)]) -> Vec<u8> {
    let sum: f64 = rows.iter().map(|(_, durations)| durations.total() as f64).sum();
    let mut out = header(STATS_COLUMNS.split(' '));
    for (name, durations) in rows {
        quoted(&mut out, name);
        number_cells(&mut out, &[durations.count(), durations.total()]);
        out.raw(",").raw(&decimal(durations.mean()));
        out.raw(",").raw(&percentage(100.0 * durations.total() as f64 / sum.max(1.0)));
        number_cells(&mut out, &[durations.min(), durations.max()]);
        out.raw(",").raw(&decimal(durations.stddev())).raw("\n");
    }
    out
}

fn agent_rows(survey: &Survey<'_>) -> Vec<u8> {
    let mut out = header(agents::columns());
    for agent in survey.agents(&survey.trace.processes) {
        let cells = agents::columns().map(|column| match agent.cell(column) {
            serde_json::Value::String(text) => render(|out| quoted(out, &text)),
            number => number.to_string(),
        });
        out.raw(&cells.collect::<Vec<_>>().join(",")).raw("\n");
    }
    out
}

struct CsvSink<'a> {
    survey: &'a Survey<'a>,
    /// By process. There is no column for the host, so a pid that two hosts have is moved.
    pids: &'a [u32],
    /// The domain and function cells of markers and calls.
    name_cells: &'a FxHashMap<(RocprofTable, NameId), String>,
    tables: [Chunks<'a>; RocprofTable::ALL.len()],
    durations: SinkDurations,
}

impl CsvSink<'_> {
    /// A tid moves with its pid.
    fn tid(&self, event: &Event<'_>) -> u64 {
        let trace = self.survey.trace;
        let thread = trace.thread(event.thread);
        let shift = self.pids[thread.process].wrapping_sub(trace.processes[thread.process].pid);
        thread.tid.wrapping_add(shift).into()
    }

    /// In the order of [`HOST_COLUMNS`].
    fn host_row(&mut self, table: RocprofTable, event: &Event<'_>, correlation: u64) {
        let trace = self.survey.trace;
        let pid = self.pids[trace.thread(event.thread).process];
        let tid = self.tid(event);
        let out = &mut self.tables[table as usize].bytes;
        let name = trace.name(event.name);
        if let Some(text) = marker_text::with_fields(trace, event) {
            domain_and_function(out, table, name, &text);
        } else if let Some(cells) = self.name_cells.get(&(table, event.name)) {
            out.raw(cells);
        } else {
            // The files have changed since the survey.
            domain_and_function(out, table, name, &name.text);
        }
        number_cells(out, &[pid.into(), tid, correlation, event.start_ns, event.end_ns]);
    }

    /// In the order of [`KERNEL_COLUMNS`].
    fn kernel_row(&mut self, event: &Event<'_>, correlation: u64) {
        let dispatch = self.survey.dispatch(event);
        let kernel = dispatch.kernel;
        let tid = self.tid(event);
        let lds_bytes =
            dispatch.group_segment_bytes.div_ceil(LDS_BLOCK_BYTES).saturating_mul(LDS_BLOCK_BYTES);
        let out = self.tables[RocprofTable::Kernel as usize].bytes.raw("\"KERNEL_DISPATCH\"");
        agent_cell(out, dispatch.agent);
        number_cells(out, &[dispatch.queue, dispatch.stream, tid, dispatch.dispatch_id, dispatch.kernel_id]);
        quoted(out.raw(","), &self.survey.trace.name(event.name).text);
        number_cells(
            out,
            &[correlation, event.start_ns, event.end_ns, lds_bytes, dispatch.private_segment_bytes],
        );
        number_cells(out, &[kernel.vector_registers, kernel.accumulation_registers, kernel.scalar_registers]);
        number_cells(out, &dispatch.workgroup);
        number_cells(out, &dispatch.grid);
    }

    /// In the order of [`COPY_COLUMNS`].
    fn copy_row(&mut self, event: &Event<'_>, copy: &CopyColumns, correlation: u64) {
        let out = self.tables[RocprofTable::Copy as usize].bytes.raw("\"MEMORY_COPY\",");
        quoted(out, copy.operation.name());
        number_cells(out, &[copy.stream]);
        agent_cell(out, copy.source_agent);
        agent_cell(out, copy.destination_agent);
        number_cells(out, &[correlation, event.start_ns, event.end_ns]);
    }
}

impl Sink for CsvSink<'_> {
    fn event(&mut self, event: &Event<'_>) {
        let Some(table) = RocprofTable::of(self.survey.trace, event) else { return };
        let correlation = self.survey.correlation(table, event);
        let mut subject = StatsSubject::Name(event.name);
        match table {
            RocprofTable::Kernel => self.kernel_row(event, correlation),
            RocprofTable::Copy => {
                let copy = self.survey.copy(event);
                self.copy_row(event, &copy, correlation);
                subject = StatsSubject::Copies(copy.operation);
            }
            _ => self.host_row(table, event, correlation),
        }
        let rows = &mut self.tables[table as usize];
        rows.bytes.raw("\n");
        rows.pass_on();
        self.durations.add(ALL_PROCESSES, table, subject, event.duration_ns());
    }

    fn is_done(&self) -> bool {
        self.tables.iter().any(Chunks::has_failed)
    }
}
