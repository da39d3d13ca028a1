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
//!
//! Each module uses only those before it: `sqlite`, `columns`, `queries`.

mod columns;
mod queries;
mod sqlite;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use rusqlite::{Connection, ErrorCode};
use rustc_hash::FxHashMap;

use super::repeats::InputFormat;
use super::skipped::{Relation, SkippedFile};
use super::store::RowStore;
use columns::ColumnCursor;

/// With those that start with `info_`, the tables that only describe the rows of others.
const DESCRIBING_TABLES: [&str; 5] = ["metadata", "string", "track", "event", "arg"];

/// Adds each process in the database as a run. If it is some other database, says what it is.
pub fn read(path: &Path, scratch: &Path, store: &mut RowStore) -> Result<Option<SkippedFile>> {
    read_database(path, scratch, store).map_err(|error| {
        match error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code) {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                error.context("the database is cut off or damaged")
            }
            _ => error,
        }
    })
}

fn read_database(path: &Path, scratch: &Path, store: &mut RowStore) -> Result<Option<SkippedFile>> {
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
    store.repeats.start_file(path, InputFormat::Database);
    for uuid in uuids {
        let mut set =
            TableSet { connection, uuid, runs: FxHashMap::default(), rows_read: FxHashMap::default() };
        set.read(store)?;
        let mut notes = set.notes_on_unread(&tables)?;
        if database.was_interrupted {
            notes.push(format!("{} was still being written, so it may lack events", path.display()));
        }
        for &run in set.runs.values() {
            store.runs[run].notes.extend(notes.clone());
        }
    }
    Ok(None)
}

fn other_database(tables: &[String]) -> SkippedFile {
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
    runs: FxHashMap<u64, usize>,
    /// By table.
    rows_read: FxHashMap<&'static str, i64>,
}

type AddRow = fn(&mut ColumnCursor<'_>, &mut RowStore, usize) -> Result<()>;

/// The tables whose rows belong to a process.
const TABLES: [(&str, &str, AddRow); 5] = [
    ("info_agent", queries::AGENTS, queries::add_agent),
    ("region", queries::REGIONS, queries::add_call),
    ("sample", queries::SAMPLES, queries::add_call),
    ("kernel_dispatch", queries::KERNELS, queries::add_kernel),
    ("memory_copy", queries::COPIES, queries::add_copy),
];

impl TableSet<'_> {
    fn read(&mut self, store: &mut RowStore) -> Result<()> {
        let mut runs = FxHashMap::default();
        self.for_each_row("info_process", queries::PROCESSES, &mut |row| {
            let id = row.required()?;
            runs.insert(id, store.add_run(queries::process(row)?));
            Ok(())
        })?;
        for (table, query, add_row) in TABLES {
            self.for_each_row(table, query, &mut |row| {
                let id = row.required()?;
                let run =
                    runs.get(&id).with_context(|| format!("process {id} is not in rocpd_info_process"))?;
                add_row(row, store, *run)
            })?;
        }
        self.runs = runs;
        Ok(())
    }

    /// `take` gets the columns after the row's id.
    fn for_each_row(
        &mut self,
        table: &'static str,
        query: &str,
        take: &mut dyn FnMut(&mut ColumnCursor<'_>) -> Result<()>,
    ) -> Result<()> {
        let statement = self.connection.prepare(&query.replace('@', &self.uuid.replace('`', "``")));
        // The error's own text would quote the whole query.
        let mut statement = statement.map_err(|error| match error {
            rusqlite::Error::SqlInputError { msg, .. } => anyhow::Error::msg(msg),
            error => error.into(),
        })?;
        let mut rows = statement.query([])?;
        let mut count = 0;
        while let Some(row) = rows.next()? {
            let mut row = ColumnCursor::new(row);
            let id: i64 = row.required()?;
            take(&mut row).with_context(|| format!("row {id} of rocpd_{table}"))?;
            count += 1;
        }
        self.rows_read.insert(table, count);
        Ok(())
    }

    /// A note for each table with rows that have not been read.
    fn notes_on_unread(&self, tables: &[String]) -> Result<Vec<String>> {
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
