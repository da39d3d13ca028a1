//! Turning rocprofv3's output into a trace.
//!
//! rocprofv3 writes a table for each kind of event, with its rows in order of ending. A trace has each thread's
//! begins and ends in time order, with device work inside the call that launched it. The input may be far larger
//! than memory, so the rows go through sorts on disk, and only names and a few facts about each run stay in memory.
//!
//! 1. `files` lists the input, and `identify` tells from its first bytes what each file is.
//! 2. `rocpd`, `json` and `csv` each read a format, and hand every event to the `store`, which makes `rows` of
//!    one size out of them.
//! 3. `repeats` finds the files whose rows are in another file too, as when a run was written in two formats.
//! 4. `join` drops those, finds the call that launched each kernel and copy, and sorts all by thread and time.
//! 5. `write` makes a trace file for each process.
//!
//! No trace file is begun until every row has been read and found sound.
//!
//! Each module uses only those before it: `decode`, `files`, `skipped`, `runs`, `spool`, `events`,
//! `names`, `repeats`, `rows`, `store`, `join`, `write`, `csv`, `json`, `rocpd`, `identify`.

mod csv;
mod decode;
mod events;
mod files;
mod identify;
mod join;
mod json;
mod names;
mod repeats;
mod rocpd;
mod rows;
mod runs;
mod skipped;
mod spool;
mod store;
mod write;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use csv::{CsvContent, CsvRuns};
use files::{InputFile, RunName};
use identify::Identified;
use runs::ProfilerRun;
use skipped::{Relation, SkippedFile};
use store::RowStore;

/// What an import has to tell.
pub struct Imported {
    /// How many events the trace has. Those that repeat others are not counted.
    pub events: u64,
    /// What was passed over or is in doubt. They may hold users' text.
    pub notes: Vec<String>,
}

/// Writes trace files into `folder`, from the files named and those anywhere under the folders named.
pub fn import(paths: &[PathBuf], folder: &Path, accept_rounded: bool) -> Result<Imported> {
    let mut importer = Importer {
        scratch: folder,
        accept_rounded,
        store: RowStore::new(folder)?,
        csv_files: BTreeMap::new(),
        whole_runs: BTreeMap::new(),
        skipped: BTreeMap::new(),
        notes: Vec::new(),
    };
    for file in files::list(paths)? {
        importer.add(&file)?;
    }
    importer.read_csv_files()?;
    let Importer { mut store, skipped, mut notes, .. } = importer;

    notes.extend(store.repeats.drop_repeated(&mut store.runs)?);
    let events = store.repeats.kept_rows();
    for (skipped, paths) in skipped {
        if events == 0 || skipped.relation != Relation::Redundant {
            notes.push(format!("{} {}", files::mention(&paths), skipped.description));
        }
    }
    if events == 0 {
        let places: Vec<_> = paths.iter().map(|path| path.display().to_string()).collect();
        notes.extend(store.runs.into_iter().flat_map(|run| run.notes));
        let reasons: String = notes.iter().map(|note| format!("; {note}")).collect();
        bail!("no markers, calls, kernels or copies in {}{reasons}", places.join(", "));
    }
    if store.names.lost > 0 {
        let note =
            format!("{} events are past the limit on distinct names, and lost theirs", store.names.lost);
        for run in &mut store.runs {
            run.notes.push(note.clone());
        }
    }
    let distinct: BTreeSet<_> = store.runs.iter().flat_map(|run| &run.notes).collect();
    notes.extend(distinct.into_iter().cloned());

    write::write(join::join(store, folder)?, folder)?;
    Ok(Imported { events, notes })
}

struct Importer<'a> {
    scratch: &'a Path,
    accept_rounded: bool,
    store: RowStore,
    /// They wait until all of their run's are known.
    csv_files: BTreeMap<RunName, Vec<(CsvContent, PathBuf)>>,
    /// The databases and JSON files that have been read.
    whole_runs: BTreeMap<RunName, PathBuf>,
    skipped: BTreeMap<SkippedFile, Vec<PathBuf>>,
    notes: Vec<String>,
}

impl Importer<'_> {
    fn add(&mut self, file: &InputFile) -> Result<()> {
        let path = &file.path;
        let skipped =
            self.read(path).map_err(decode::explain_eof).with_context(|| path.display().to_string())?;
        let Some(mut skipped) = skipped else { return Ok(()) };
        if file.is_named {
            let is_refused = matches!(skipped.relation, Relation::Foreign | Relation::Unknown);
            ensure!(!is_refused, "{} {}", path.display(), skipped.description);
            skipped.relation = Relation::Companion;
        }
        if skipped.relation != Relation::Unknown || files::has_known_extension(path) {
            self.skipped.entry(skipped).or_default().push(path.clone());
        }
        Ok(())
    }

    /// Reads a file, or puts it with its run's CSV files. If it is not for import, says what it is.
    fn read(&mut self, path: &Path) -> Result<Option<SkippedFile>> {
        let skipped = match identify::identify(path)? {
            Identified::Database => rocpd::read(path, self.scratch, &mut self.store)?,
            Identified::Json => json::read(path, &mut self.store)?,
            Identified::Csv(content) => {
                self.csv_files.entry(RunName::of(path)).or_default().push((content, path.into()));
                return Ok(None);
            }
            Identified::Other(skipped) => Some(skipped),
        };
        if skipped.is_none() {
            self.whole_runs.insert(RunName::of(path), path.into());
        }
        Ok(skipped)
    }

    fn read_csv_files(&mut self) -> Result<()> {
        let mut csv_files = std::mem::take(&mut self.csv_files);
        files::adopt_renamed(&mut csv_files);
        let folders: BTreeSet<_> = csv_files.keys().map(|name| name.folder.clone()).collect();
        let mut runs = CsvRuns::default();
        for (name, mut files) in csv_files {
            // By default the files are HOST/PID_*.
            let mut run = ProfilerRun { pid: name.pid(), ..ProfilerRun::default() };
            if folders.len() > 1 && run.pid.is_some() {
                run.host = name.folder.file_name().unwrap_or_default().to_string_lossy().into();
            }
            runs.start_set(run);
            files.sort();
            for (_, path) in files {
                let table = csv::CsvTable::open(&path)?;
                let table = table.with_context(|| format!("{} has changed", path.display()))?;
                if let Err(error) = csv::read(table, &mut self.store, &mut runs, self.accept_rounded) {
                    self.forgive(&name, error)?;
                }
            }
        }
        Ok(())
    }

    /// A table that a spreadsheet has spoiled is no obstacle where the run is there in a better form.
    fn forgive(&mut self, name: &RunName, error: anyhow::Error) -> Result<()> {
        match self.whole_runs.get(name) {
            Some(better) if name.prefix.is_some() => {
                self.store.repeats.discard_file();
                self.notes.push(format!("{error:#}; {} is read instead", better.display()));
                Ok(())
            }
            _ => Err(error),
        }
    }
}
