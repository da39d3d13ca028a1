//! Reading rocprofv3's default output, the rocpd database, in schema 3.
//!
//! A run is a set of tables whose names end in one uuid: `rocpd_region_<uuid>` and so on. `rocpd merge` puts
//! several sets in one file. The tables are read, not the views over them, whose inner joins drop a row without
//! a word when something that it refers to is missing.
//!
//! | table | holds |
//! | --- | --- |
//! | `region` | markers and API calls |
//! | `sample` | those of no length, such as marks |
//! | `kernel_dispatch`, `memory_copy` | device work |
//! | `event` | for each row of those: its domain, a marker's text, and in `stack_id` its correlation id |
//! | `info_*`, `string` | what the others refer to by `id`, even in columns called `pid` and `tid` |

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rangemark_trace::Kind;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, Row};

use super::identify::{Other, Relation};
use super::records::Bytes;
use super::repeats::Origin;
use super::rows::{self, Call, Number, Rows, Work};
use super::runs::Run;
use super::sqlite;
use crate::rocprof::agents::{self, Agent};

// In these queries `@` stands for the uuid. Each starts with the id of its row and that of its process.

const PROCESSES: &str = "
    SELECT p.id, p.id, p.pid, p.command, p.guid, n.hostname
    FROM `rocpd_info_process@` p LEFT JOIN `rocpd_info_node@` n ON n.id = p.nid";

const AGENTS: &str = "
    SELECT id, pid, absolute_index, logical_index, type, name, extdata FROM `rocpd_info_agent@` ORDER BY id";

const REGIONS: &str = "
    SELECT r.id, r.pid, coalesce(t.tid, r.tid), e.stack_id, r.start, r.end, n.string, c.string, e.extdata
    FROM `rocpd_region@` r
    LEFT JOIN `rocpd_info_thread@` t ON t.id = r.tid
    LEFT JOIN `rocpd_event@` e ON e.id = r.event_id
    LEFT JOIN `rocpd_string@` n ON n.id = r.name_id
    LEFT JOIN `rocpd_string@` c ON c.id = e.category_id";

/// The same columns. Other samples are the values of counters.
const SAMPLES: &str = "
    SELECT s.id, k.pid, coalesce(t.tid, k.tid), e.stack_id, s.timestamp, s.timestamp, n.string, c.string, e.extdata
    FROM `rocpd_sample@` s
    LEFT JOIN `rocpd_track@` k ON k.id = s.track_id
    LEFT JOIN `rocpd_info_thread@` t ON t.id = k.tid
    LEFT JOIN `rocpd_event@` e ON e.id = s.event_id
    LEFT JOIN `rocpd_string@` n ON n.id = k.name_id
    LEFT JOIN `rocpd_string@` c ON c.id = e.category_id
    WHERE c.string GLOB '*_API*'";

const KERNELS: &str = "
    SELECT k.id, k.pid, coalesce(t.tid, k.tid), e.stack_id, k.start, k.end,
        coalesce(nullif(s.display_name, ''), s.kernel_name, '(unknown kernel)'),
        coalesce(a.logical_index, k.agent_id), k.queue_id, k.stream_id, k.kernel_id, k.dispatch_id,
        k.group_segment_size, k.private_segment_size, k.workgroup_size_x, k.workgroup_size_y, k.workgroup_size_z,
        k.grid_size_x, k.grid_size_y, k.grid_size_z, s.sgpr_count, s.arch_vgpr_count, s.accum_vgpr_count
    FROM `rocpd_kernel_dispatch@` k
    LEFT JOIN `rocpd_info_thread@` t ON t.id = k.tid
    LEFT JOIN `rocpd_event@` e ON e.id = k.event_id
    LEFT JOIN `rocpd_info_kernel_symbol@` s ON s.id = k.kernel_id
    LEFT JOIN `rocpd_info_agent@` a ON a.id = k.agent_id";

const COPIES: &str = "
    SELECT m.id, m.pid, coalesce(t.tid, m.tid), e.stack_id, m.start, m.end, n.string,
        m.stream_id, m.size, coalesce(s.logical_index, m.src_agent_id), coalesce(d.logical_index, m.dst_agent_id)
    FROM `rocpd_memory_copy@` m
    LEFT JOIN `rocpd_info_thread@` t ON t.id = m.tid
    LEFT JOIN `rocpd_event@` e ON e.id = m.event_id
    LEFT JOIN `rocpd_string@` n ON n.id = m.name_id
    LEFT JOIN `rocpd_info_agent@` s ON s.id = m.src_agent_id
    LEFT JOIN `rocpd_info_agent@` d ON d.id = m.dst_agent_id";

// The columns that the four queries of events share. The numbers of device work follow its name.
const PROCESS: usize = 1;
const TID: usize = 2;
const CORRELATION: usize = 3;
const START: usize = 4;
const END: usize = 5;
const NAME: usize = 6;

#[rustfmt::skip]
const KERNEL_NUMBERS: [Number; 16] = {
    use Number::*;
    [
        Agent, Queue, Stream, KernelId, DispatchId, GroupSegment, PrivateSegment,
        WorkgroupX, WorkgroupY, WorkgroupZ, GridX, GridY, GridZ, Sgprs, Vgprs, AccumVgprs,
    ]
};
const COPY_NUMBERS: [Number; 4] =
    [Number::Stream, Number::Bytes, Number::SourceAgent, Number::DestinationAgent];

/// With those that start with `info_`, the tables that only describe the rows of others.
const DESCRIBING_TABLES: [&str; 5] = ["metadata", "string", "track", "event", "arg"];

/// Adds each process in the database as a run. If it is some other database, says what it is.
pub fn read(path: &Path, scratch: &Path, rows: &mut Rows) -> Result<Option<Other>> {
    read_database(path, scratch, rows).map_err(|error| {
        match error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code) {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                error.context("the database is cut off or damaged")
            }
            _ => error,
        }
    })
}

fn read_database(path: &Path, scratch: &Path, rows: &mut Rows) -> Result<Option<Other>> {
    let database = sqlite::open(path, scratch)?;
    let connection = &database.connection;
    let mut listing = connection.prepare("SELECT name FROM sqlite_master WHERE type = 'table'")?;
    let tables: Vec<String> = listing.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
    let uuids: Vec<_> = tables.iter().filter_map(|name| name.strip_prefix("rocpd_info_process")).collect();
    if uuids.is_empty() {
        return Ok(Some(other_database(&tables)));
    }
    let query = "SELECT CAST(value AS TEXT) FROM rocpd_metadata WHERE tag = 'schema_version'";
    // A database that does not say is read as far as its tables allow.
    let version: String = connection.query_row(query, [], |row| row.get(0)).unwrap_or_else(|_| "3".into());
    ensure!(
        version.split('.').next() == Some("3"),
        "it has rocpd schema {version}, and only 3 is read; import what `rocpd convert -i {} -f csv` writes",
        path.display()
    );
    rows.repeats.start_file(path, Origin::Database);
    for uuid in uuids {
        let mut set = TableSet { connection, uuid, runs: HashMap::new(), rows_read: HashMap::new() };
        set.read(rows)?;
        let mut notes = set.unread(&tables)?;
        if database.was_interrupted {
            notes.push(format!("{} was still being written, so it may lack events", path.display()));
        }
        for &run in set.runs.values() {
            rows.runs[run].notes.extend(notes.clone());
        }
    }
    Ok(None)
}

fn other_database(tables: &[String]) -> Other {
    let has_any = |names: &[&str]| tables.iter().any(|table| names.contains(&table.as_str()));
    Relation::Foreign.that(if has_any(&["StringIds", "NVTX_EVENTS"]) {
        "is an SQLite export of NVIDIA Nsight Systems, not a database of rocprofv3"
    } else if has_any(&["rocpd_api", "rocpd_op"]) {
        "is a database of the RPD tracer (rocmProfileData), not of rocprofv3"
    } else if has_any(&["KERN", "HIP", "HSA", "OPS", "rocTX"]) {
        "is a database of rocprof v1; profile with rocprofv3"
    } else {
        "is an SQLite database with none of rocprofv3's tables"
    })
}

/// The tables that end in one uuid.
struct TableSet<'a> {
    connection: &'a Connection,
    uuid: &'a str,
    /// By the id of a process.
    runs: HashMap<u64, usize>,
    /// By table.
    rows_read: HashMap<&'static str, i64>,
}

impl TableSet<'_> {
    fn read(&mut self, rows: &mut Rows) -> Result<()> {
        self.each("info_process", PROCESSES, |set, row| {
            set.runs.insert(required(row, PROCESS)?, rows.runs.len());
            rows.runs.push(process(row)?);
            Ok(())
        })?;
        self.each("info_agent", AGENTS, |set, row| {
            rows.runs[set.run(row)?].agents.push(agent(row)?);
            Ok(())
        })?;
        self.each("region", REGIONS, |set, row| call(row, rows, set.run(row)?))?;
        self.each("sample", SAMPLES, |set, row| call(row, rows, set.run(row)?))?;
        self.each("kernel_dispatch", KERNELS, |set, row| {
            Ok(rows.work(set.run(row)?, work(row, Kind::Kernel, &KERNEL_NUMBERS)?)?)
        })?;
        self.each("memory_copy", COPIES, |set, row| {
            Ok(rows.work(set.run(row)?, work(row, Kind::Copy, &COPY_NUMBERS)?)?)
        })
    }

    fn each(
        &mut self,
        table: &'static str,
        query: &str,
        mut take: impl FnMut(&mut Self, &Row<'_>) -> Result<()>,
    ) -> Result<()> {
        let statement = self.connection.prepare(&query.replace('@', &self.uuid.replace('`', "``")));
        // The error's own text would quote the whole query.
        let mut statement = statement.map_err(|error| match error {
            rusqlite::Error::SqlInputError { msg, .. } => anyhow::Error::msg(msg),
            error => error.into(),
        })?;
        let (mut found, mut count) = (statement.query([])?, 0);
        while let Some(row) = found.next()? {
            let id: i64 = row.get(0)?;
            take(self, row).with_context(|| format!("row {id} of rocpd_{table}"))?;
            count += 1;
        }
        self.rows_read.insert(table, count);
        Ok(())
    }

    fn run(&self, row: &Row<'_>) -> Result<usize> {
        let id = required(row, PROCESS)?;
        self.runs.get(&id).copied().with_context(|| format!("process {id} is not in rocpd_info_process"))
    }

    /// A note for each table with rows that have not been read.
    fn unread(&self, tables: &[String]) -> Result<Vec<String>> {
        let mut notes = Vec::new();
        for name in tables {
            let Some(table) = name.strip_prefix("rocpd_") else { continue };
            let Some(table) = table.strip_suffix(self.uuid) else { continue };
            if table.starts_with("info_") || DESCRIBING_TABLES.contains(&table) {
                continue;
            }
            let query = format!("SELECT count(*) FROM `{}`", name.replace('`', "``"));
            let all: i64 = self.connection.query_row(&query, [], |row| row.get(0))?;
            let count = all - self.rows_read.get(table).unwrap_or(&0);
            if count > 0 {
                notes.push(format!("not imported: the {table} records ({count})"));
            }
        }
        Ok(notes)
    }
}

fn optional<T: TryFrom<i64>>(row: &Row<'_>, column: usize) -> Result<Option<T>> {
    let title = || row.as_ref().column_name(column).unwrap_or_default();
    let value: Option<i64> =
        row.get(column).ok().with_context(|| format!("{} is not a whole number", title()))?;
    let Some(value) = value else { return Ok(None) };
    Ok(Some(value.try_into().ok().with_context(|| format!("{} cannot be {value}", title()))?))
}

fn required<T: TryFrom<i64>>(row: &Row<'_>, column: usize) -> Result<T> {
    optional(row, column)?
        .with_context(|| format!("{} is empty", row.as_ref().column_name(column).unwrap_or_default()))
}

/// It need not be UTF-8, since rocprofv3 writes names as they come.
fn bytes<'a>(row: &'a Row<'_>, column: usize) -> Option<&'a [u8]> {
    match row.get_ref(column) {
        Ok(ValueRef::Text(bytes) | ValueRef::Blob(bytes)) => Some(bytes),
        _ => None,
    }
}

fn text(row: &Row<'_>, column: usize) -> String {
    String::from_utf8_lossy(bytes(row, column).unwrap_or_default()).into()
}

fn process(row: &Row<'_>) -> Result<Run> {
    let mut run = Run::default();
    run.pid = Some(required(row, 2)?);
    run.set_program(text(row, 3).split(' ').next().unwrap_or_default());
    (run.guid, run.host) = (text(row, 4), text(row, 5));
    Ok(run)
}

fn agent(row: &Row<'_>) -> Result<Agent> {
    let (absolute, logical): (Option<u64>, Option<u64>) = (optional(row, 2)?, optional(row, 3)?);
    let mut agent = agents::from_cells(|title| match title {
        "Node_Id" => Some(absolute?.into()),
        "Logical_Node_Id" => Some(logical?.into()),
        "Agent_Type" => Some(text(row, 4).into()),
        "Name" => Some(text(row, 5).into()),
        _ => None,
    });
    // rocprofv3 puts there the whole agent, as its JSON has it.
    agent.extend(serde_json::from_str::<Agent>(&text(row, 6)).context("its extdata is not JSON")?);
    Ok(agent)
}

fn call(row: &Row<'_>, rows: &mut Rows, run: usize) -> Result<()> {
    #[derive(Default, serde::Deserialize)]
    struct Extdata {
        message: Option<Bytes>,
    }
    let domain = bytes(row, NAME + 1).unwrap_or_default();
    let mut name = bytes(row, NAME).context("its name is not in rocpd_string")?;
    let (mut kind, mut extdata) = (None, Extdata::default());
    if rows::is_marker(domain) {
        let json = bytes(row, NAME + 2).unwrap_or(b"{}");
        extdata = serde_json::from_slice(json).context("its event's extdata is not JSON")?;
        kind = rows::marker_kind(name);
    }
    // ROCm 7.0 has the roctx function for a name, and the marker's text in the message. Later ones swap the two.
    if let Some(Bytes(message)) = &extdata.message {
        if kind.is_none() && name != domain && rows::marker_kind(message).is_some() {
            kind = rows::marker_kind(message);
        } else {
            name = message;
        }
    }
    let (pid, tid) = (rows.runs[run].pid.unwrap_or(0), optional(row, TID)?.unwrap_or(0));
    let correlation = optional(row, CORRELATION)?.unwrap_or(0);
    let times = [required(row, START)?, required(row, END)?];
    Ok(rows.call(run, Call { domain, name, kind, pid, tid, correlation, times })?)
}

fn work<'a>(row: &'a Row<'_>, kind: Kind, numbers: &[Number]) -> Result<Work<'a>> {
    let mut work = Work {
        kind,
        name: bytes(row, NAME).context("its name is not in rocpd_string")?,
        tid: optional(row, TID)?.unwrap_or(0),
        correlation: optional(row, CORRELATION)?.unwrap_or(0),
        times: [required(row, START)?, required(row, END)?],
        numbers: Default::default(),
    };
    for (&number, column) in numbers.iter().zip(NAME + 1..) {
        work.numbers[number as usize] = optional(row, column)?;
    }
    Ok(work)
}
