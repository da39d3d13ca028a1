//! Turning rocprofv3's output into a trace.
//!
//! 1. `files` lists the input, and `identify` tells from its first bytes what each file is.
//! 2. `rocpd`, `json` and `csv` each read a format, and hand every row to `rows`.
//! 3. `repeats` finds the files whose rows are in another file too, as when a run was written in two formats.
//! 4. `rows` sorts the rest on disk, and joins device work to its calls there. rocprofv3 writes rows in order of
//!    ending, table by table, and a trace has each thread's begins and ends in time order.
//! 5. `write` makes a trace file for each process.

mod csv;
mod decode;
mod files;
mod identify;
mod json;
mod marker_fields;
mod messages;
mod records;
mod repeats;
mod rocpd;
mod rows;
mod runs;
mod sheet;
mod sorter;
mod sqlite;
mod write;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use csv::Table;
use files::RunName;
use identify::{Content, Format, Other, Relation};
use rows::Rows;
use runs::{Run, TableRuns};

/// What was imported.
pub struct Imported {
    /// How many events.
    pub events: u64,
    /// What was passed over or is in doubt. They may hold users' text.
    pub notes: Vec<String>,
}

/// Writes trace files into `folder`, from the files named and those anywhere under the folders named.
pub fn import(paths: &[PathBuf], folder: &Path, accept_rounded: bool) -> Result<Imported> {
    let mut reader = Reader {
        scratch: folder,
        accept_rounded,
        rows: Rows::new(folder)?,
        tables: BTreeMap::new(),
        whole_runs: BTreeMap::new(),
        passed_over: BTreeMap::new(),
        notes: Vec::new(),
    };
    for (path, is_named) in files::list(paths)? {
        reader.take(&path, is_named)?;
    }
    reader.read_tables()?;
    let Reader { mut rows, passed_over, mut notes, .. } = reader;
    notes.extend(rows.repeats.find(&mut rows.runs)?);
    let events = rows.repeats.kept_rows();
    for (other, paths) in passed_over {
        if events == 0 || other.relation != Relation::Redundant {
            notes.push(format!("{} {}", files::shown(&paths), other.description));
        }
    }
    if events == 0 {
        let places: Vec<_> = paths.iter().map(|path| path.display().to_string()).collect();
        notes.extend(rows.runs.iter().flat_map(|run| run.notes.clone()));
        let reasons: String = notes.iter().map(|note| format!("; {note}")).collect();
        bail!("no markers, calls, kernels or copies in {}{reasons}", places.join(", "));
    }
    if rows.nameless > 0 {
        let note = format!("{} events are past the limit on distinct names, and lost theirs", rows.nameless);
        rows.runs.iter_mut().for_each(|run| run.notes.push(note.clone()));
    }
    notes.extend(rows.runs.iter().flat_map(|run| run.notes.clone()).collect::<BTreeSet<_>>());
    write::write(rows.order(folder)?, folder)?;
    Ok(Imported { events, notes })
}

/// gzip and JSON have their own words for a file that ends too soon.
fn name_cut(error: anyhow::Error) -> anyhow::Error {
    let is_cut = error.downcast_ref().is_some_and(serde_json::Error::is_eof)
        || error.downcast_ref().is_some_and(|error: &io::Error| error.kind() == io::ErrorKind::UnexpectedEof);
    if is_cut { error.context("the file is cut off") } else { error }
}

struct Reader<'a> {
    scratch: &'a Path,
    accept_rounded: bool,
    rows: Rows,
    /// The CSV files, which wait until all of their run's are known.
    tables: BTreeMap<RunName, Vec<(Content, PathBuf)>>,
    /// The databases and JSON files that have been read.
    whole_runs: BTreeMap<RunName, PathBuf>,
    passed_over: BTreeMap<Other, Vec<PathBuf>>,
    notes: Vec<String>,
}

impl Reader<'_> {
    /// `is_named` says that the user named the file itself, not its folder.
    fn take(&mut self, path: &Path, is_named: bool) -> Result<()> {
        let other = self.read(path).map_err(name_cut).with_context(|| path.display().to_string())?;
        let Some(mut other) = other else { return Ok(()) };
        if is_named {
            let is_refused = matches!(other.relation, Relation::Foreign | Relation::Unknown);
            ensure!(!is_refused, "{} {}", path.display(), other.description);
            other.relation = Relation::Companion;
        }
        if other.relation != Relation::Unknown || files::has_known_extension(path) {
            self.passed_over.entry(other).or_default().push(path.into());
        }
        Ok(())
    }

    /// Reads a file or puts it with its run's tables. If it is not for import, says what it is.
    fn read(&mut self, path: &Path) -> Result<Option<Other>> {
        let other = match identify::format(path)? {
            Format::Database => rocpd::read(path, self.scratch, &mut self.rows)?,
            Format::Json => json::read(path, &mut self.rows)?,
            Format::Table(content) => {
                self.tables.entry(files::run_name(path)).or_default().push((content, path.into()));
                return Ok(None);
            }
            Format::Other(other) => Some(other),
        };
        if other.is_none() {
            self.whole_runs.insert(files::run_name(path), path.into());
        }
        Ok(other)
    }

    fn read_tables(&mut self) -> Result<()> {
        files::adopt_renamed(&mut self.tables);
        let folders: BTreeSet<_> = self.tables.keys().map(|name| name.folder.clone()).collect();
        let mut runs = TableRuns::default();
        for (name, mut tables) in std::mem::take(&mut self.tables) {
            // By default the files are HOST/PID_*.
            let mut run = Run::default();
            run.pid = name.pid();
            if folders.len() > 1 && run.pid.is_some() {
                run.host = name.folder.file_name().unwrap_or_default().to_string_lossy().into();
            }
            runs.start(run);
            tables.sort();
            for (_, path) in tables {
                let table = Table::open(&path)?.with_context(|| format!("{} has changed", path.display()))?;
                let Err(error) = table.read(&mut self.rows, &mut runs, self.accept_rounded) else { continue };
                // A table that a spreadsheet has spoiled is no obstacle where the run is there in a better form.
                let (Some(whole), Some(_)) = (self.whole_runs.get(&name), &name.prefix) else {
                    return Err(error);
                };
                self.rows.repeats.discard_file();
                self.notes.push(format!("{error:#}; {} is read instead", whole.display()));
            }
        }
        Ok(())
    }
}
