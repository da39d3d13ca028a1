//! rocprofv3's CSV files. Text is always in quotes, and a quote in it is doubled.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::sync::Mutex;

use rangemark_trace::chunks::{Chunks, Input};
use rangemark_trace::stats::Durations;
use rangemark_trace::timeline::{Options, Timeline};
use rangemark_trace::{Event, Findings, NameId, Sink};

use super::stats::{Stats, Tally, decimal, percentage};
use super::survey::Survey;
use super::{COPIES, Table, Work, agents, domain};
use crate::json::{Append, piece};
use crate::lock;

const AGENTS: &str = "agent_info.csv";
const DOMAIN_STATS: &str = "domain_stats.csv";

const HOST_COLUMNS: &str =
    "Domain Function Process_Id Thread_Id Correlation_Id Start_Timestamp End_Timestamp";
const KERNEL_COLUMNS: &str = "Kind Agent_Id Queue_Id Stream_Id Thread_Id Dispatch_Id Kernel_Id Kernel_Name \
    Correlation_Id Start_Timestamp End_Timestamp LDS_Block_Size Scratch_Size VGPR_Count Accum_VGPR_Count \
    SGPR_Count Workgroup_Size_X Workgroup_Size_Y Workgroup_Size_Z Grid_Size_X Grid_Size_Y Grid_Size_Z";
const COPY_COLUMNS: &str = "Kind Direction Stream_Id Source_Agent_Id Destination_Agent_Id Correlation_Id Start_Timestamp End_Timestamp";
const STATS_COLUMNS: &str = "Name Calls TotalDurationNs AverageNs Percentage MinNs MaxNs StdDev";

/// What [`write()`] may put in its folder.
pub fn files() -> Vec<String> {
    let of_tables = Table::ALL.into_iter().flat_map(|table| [file(table, "trace"), file(table, "stats")]);
    [AGENTS.into(), DOMAIN_STATS.into()].into_iter().chain(of_tables).collect()
}

fn file(table: Table, what: &str) -> String {
    format!("{}_{what}.csv", table.stem())
}

/// Writes the agents, and each table that has rows.
pub fn write(input: Input<'_>, with_stats: bool, folder: &Path) -> io::Result<Findings> {
    let survey = &Survey::new(input)?;
    let pids = &Timeline::new(input.trace, Options::default()).pids;
    let starts = survey.names.iter().map(|&(table, id)| {
        let name = input.trace.name(id);
        ((table, id), piece(|out| quoted(quoted(out, &domain(table, name)).raw(","), &name.text)))
    });
    let starts = &starts.collect();
    let files = Table::ALL.map(|table| {
        let open = Mutex::new(None);
        move |rows: Vec<u8>| match &mut *lock(&open) {
            Some(file) => File::write_all(file, &rows),
            none => none.insert(create(folder, table)?).write_all(&rows),
        }
    });
    let new = || {
        let tables = files.each_ref().map(|file| Chunks::new(file));
        Writer { survey, pids, starts, tables, tally: Tally::default() }
    };
    let mut stats = Stats::default();
    let findings = input.read(new, |writer| {
        stats.add(input.trace, writer.tally);
        writer.tables.into_iter().try_for_each(Chunks::finish)
    })?;
    if with_stats {
        write_stats(&stats, folder)?;
    }
    fs::write(folder.join(AGENTS), agent_rows(survey))?;
    Ok(survey.add_notes(findings))
}

fn create(folder: &Path, table: Table) -> io::Result<File> {
    let columns = match table {
        Table::Kernel => KERNEL_COLUMNS,
        Table::Copy => COPY_COLUMNS,
        _ => HOST_COLUMNS,
    };
    let mut file = File::create_new(folder.join(file(table, "trace")))?;
    file.write_all(&header(columns.split(' '))).map(|()| file)
}

fn header<'a>(columns: impl Iterator<Item = &'a str>) -> Vec<u8> {
    format!("\"{}\"\n", columns.collect::<Vec<_>>().join("\",\"")).into()
}

fn quoted<'a>(out: &'a mut Vec<u8>, text: &str) -> &'a mut Vec<u8> {
    text.split('"')
        .enumerate()
        .fold(out, |out, (index, part)| out.raw(if index == 0 { "\"" } else { "\"\"" }).raw(part))
        .raw("\"")
}

fn numbers<'a>(out: &'a mut Vec<u8>, cells: &[u64]) -> &'a mut Vec<u8> {
    cells.iter().fold(out, |out, &cell| out.raw(",").number(cell))
}

fn write_stats(stats: &Stats<'_>, folder: &Path) -> io::Result<()> {
    let tables = stats.of(0);
    for summary in &tables {
        fs::write(folder.join(file(summary.table, "stats")), stats_rows(&summary.by_name))?;
    }
    let domains: Vec<_> =
        tables.iter().map(|summary| (summary.table.key().to_uppercase(), &summary.all)).collect();
    if domains.is_empty() { Ok(()) } else { fs::write(folder.join(DOMAIN_STATS), stats_rows(&domains)) }
}

fn stats_rows(rows: &[(impl AsRef<str>, &Durations)]) -> Vec<u8> {
    let sum: f64 = rows.iter().map(|(_, set)| set.total() as f64).sum();
    let mut out = header(STATS_COLUMNS.split(' '));
    for (name, set) in rows {
        let share = percentage(100.0 * set.total() as f64 / sum.max(1.0));
        numbers(quoted(&mut out, name.as_ref()), &[set.count(), set.total()]);
        out.raw(&format!(
            ",{},{share},{},{},{}\n",
            decimal(set.mean()),
            set.min(),
            set.max(),
            decimal(set.stddev())
        ));
    }
    out
}

fn agent_rows(survey: &Survey<'_>) -> Vec<u8> {
    let mut out = header(agents::columns());
    for agent in survey.agents(0..survey.trace.processes.len()) {
        let cells = agents::columns().map(|column| match agents::cell(&agent, column) {
            serde_json::Value::String(text) => piece(|out| quoted(out, &text)),
            number => number.to_string(),
        });
        out.raw(&cells.collect::<Vec<_>>().join(",")).raw("\n");
    }
    out
}

struct Writer<'a> {
    survey: &'a Survey<'a>,
    pids: &'a [u32],
    /// The domain and function cells.
    starts: &'a HashMap<(Table, NameId), String>,
    tables: [Chunks<'a>; Table::ALL.len()],
    tally: Tally,
}

impl Sink for Writer<'_> {
    fn event(&mut self, event: &Event<'_>) {
        let (survey, trace) = (self.survey, self.survey.trace);
        let Some(table) = Table::of(trace, event) else { return };
        let (thread, work) = (trace.thread(event.thread), Work::of(trace, event));
        // There is no column for the host, so a pid that two hosts have is moved, and its tids with it.
        let pid = self.pids[thread.process];
        let tid = thread.tid.wrapping_add(pid.wrapping_sub(trace.processes[thread.process].pid)).into();
        let times = [survey.correlation(table, event), event.start_ns, event.end_ns];
        let (out, device) = (&mut self.tables[table as usize].bytes, survey.number(event.details.device));
        match table {
            Table::Kernel => {
                let (queue, kernel) = (survey.number(event.details.queue), survey.kernel_id(event, &work));
                out.raw("\"KERNEL_DISPATCH\",\"Agent ").number(device).raw("\"");
                numbers(out, &[queue, work.stream, tid, work.dispatch.unwrap_or(event.id), kernel]).raw(",");
                quoted(out, &trace.name(event.name).text);
                let sizes = [work.group_segment.div_ceil(512).saturating_mul(512), work.private_segment];
                numbers(out, &[&times[..], &sizes, &work.registers, &work.workgroup, &work.grid].concat())
            }
            Table::Copy => {
                let [from, to] = work.ends(device);
                quoted(out.raw("\"MEMORY_COPY\","), COPIES[work.direction].0).raw(",").number(work.stream);
                numbers(out.raw(",\"Agent ").number(from).raw("\",\"Agent ").number(to).raw("\""), &times)
            }
            _ => {
                match super::marker_text::with_fields(trace, event) {
                    Some(text) => quoted(quoted(out, &domain(table, trace.name(event.name))).raw(","), &text),
                    None => {
                        out.raw(self.starts.get(&(table, event.name)).map_or("\"\",\"\"", String::as_str))
                    }
                };
                numbers(numbers(out, &[pid.into(), tid]), &times)
            }
        }
        .raw("\n");
        self.tables[table as usize].pass_on();
        self.tally.add(0, table, event, &work);
    }

    fn is_done(&self) -> bool {
        self.tables.iter().any(Chunks::has_failed)
    }
}
