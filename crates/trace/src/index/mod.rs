//! Opening a trace: everything that can be learned without decoding its events.
//!
//! Each file is opened by itself, on any core: its header, its names, and where its blocks are. Then the files are put
//! together. They get a common clock and one table of names, their streams are sorted into processes and threads, and
//! the threads into groups that can be read apart from each other.
//!
//! Each module uses only those before it: `scan`, `liveness`, `listing`, `file`, `contents`, `followed_file`, `streams`, `name_table`,
//! `file_names`, `open_file`, `clocks`, `processes`, `threads`.

mod clocks;
mod contents;
mod file;
mod file_names;
#[cfg(feature = "follow")]
mod followed_file;
mod listing;
mod liveness;
mod name_table;
mod open_file;
mod processes;
mod scan;
mod streams;
mod threads;

use std::path::{Path, PathBuf};
use std::sync::Mutex;

pub(crate) use file::{HIDDEN, IndexedBlock, IndexedFile, NAME_LOST};
#[cfg(feature = "follow")]
pub(crate) use followed_file::FollowedFile;
pub(crate) use listing::Listing;
#[cfg(feature = "at-exit")]
pub(crate) use listing::sorted_entries;
use name_table::NameTable;
pub(crate) use name_table::SortedNames;
use open_file::{FindContents, OpenedFile, open_file};
use rangemark_format::{Encoder, GUESTS_EXTENSION, is_trace_file, tally, u64_at};
pub(crate) use threads::ThreadGroup;
#[cfg(feature = "seek")]
pub(crate) use {file::IndexedStream, scan::read_at, threads::StreamInGroup};

use crate::clock::HostClock;
use crate::error::{Error, Problem};
use crate::maps::TextMap;
use crate::model::{Naming, Process, Thread};
use crate::parallel::{Jobs, RunWorkers, lock};
use crate::runs::RecordedRun;

/// What [`Trace`](crate::Trace) is made from, and documents.
pub(crate) struct Index {
    pub files: Vec<IndexedFile>,
    pub skipped_files: Vec<String>,
    pub lost_without_file: u64,
    pub runs: Vec<RecordedRun>,
    pub sample_files: Vec<PathBuf>,
    pub clocks: Vec<HostClock>,
    pub boot_moment_ns: Option<u64>,
    pub names: SortedNames,
    pub processes: Vec<Process>,
    pub threads: Vec<Thread>,
    pub groups: Vec<ThreadGroup>,
    pub id_limit: u64,
}

pub(crate) fn open(paths: &[&Path], naming: &Naming, run_workers: RunWorkers) -> Result<Index, Error> {
    open_listed(Listing::of(paths)?, naming, run_workers, &|_, file, ring_size, is_live| {
        contents::FileContents::find(file, ring_size, is_live)
    })
}

pub(crate) fn open_listed(
    listing: Listing,
    naming: &Naming,
    run_workers: RunWorkers,
    find: FindContents<'_>,
) -> Result<Index, Error> {
    let table = Mutex::new(NameTable::new(naming));
    let mut skipped_files = Vec::new();
    let mut files = open_files(&listing.traces, &table, run_workers, find, &mut skipped_files)?;
    let lost_without_file = read_tallies(&listing.tallies, &mut skipped_files);

    let clocks::FittedClocks { clocks, first_boot_ns: boot_moment_ns } = clocks::fit(&mut files);
    let names = lock(&table).finish(&mut files);
    let mut processes = processes::group(&mut files, &clocks);
    processes::settle_endings(&mut processes, &listing.runs, boot_moment_ns);
    file_names::hide_doubled_markers(&mut files, &names.names);
    let mut id_limit = 1;
    for file in &mut files {
        id_limit = file.number_records(id_limit);
    }
    let (threads, groups) = threads::group(&files, &clocks, processes.len());
    let runs = listing.runs;
    Ok(Index {
        files,
        skipped_files,
        lost_without_file,
        runs,
        sample_files: listing.samples,
        clocks,
        boot_moment_ns,
        names,
        processes,
        threads,
        groups,
        id_limit,
    })
}

/// Adds a sentence to `skipped` for each file that is of no use but no reason to stop.
fn open_files(
    paths: &[PathBuf],
    table: &Mutex<NameTable<'_>>,
    run_workers: RunWorkers,
    find: FindContents<'_>,
    skipped: &mut Vec<String>,
) -> Result<Vec<IndexedFile>, Error> {
    let mut results = Vec::new();
    for _ in paths {
        results.push(Ok(OpenedFile::Recorders(Vec::new())));
    }
    let results = Mutex::new(results);
    let jobs = Jobs::new(paths.len());
    run_workers(&jobs, &|| {
        while let Some(index) = jobs.take() {
            let result = open_file(&paths[index], table, find);
            lock(&results)[index] = result;
        }
    });

    let mut files = Vec::new();
    let mut seen = TextMap::default();
    for (index, result) in std::mem::take(&mut *lock(&results)).into_iter().enumerate() {
        let path = &paths[index];
        match result {
            Ok(OpenedFile::Recorders(recorders)) => {
                for file in recorders {
                    if file.about.imported || seen.insert(identity(&file), 0).is_none() {
                        files.push(file);
                    }
                }
            }
            Ok(OpenedFile::Unusable(why)) => skipped.push(format!("{}: skipped, {why}", path.display())),
            // One bad file among a thousand ranks' must not hide the rest.
            Err(Problem::NotATrace) if paths.len() > 1 && is_trace_file(path) => {
                skipped.push(format!("{}: skipped, it is not a rangemark trace", path.display()));
            }
            // The launcher removes it as the job ends, if it has nothing in it.
            Err(_) if path.extension() == Some(GUESTS_EXTENSION.as_ref()) && !path.exists() => {}
            Err(problem) => return Err(Error { path: path.clone(), problem }),
        }
    }
    Ok(files)
}

/// The same for a recorded file and a copy of it, which count once.
fn identity(file: &IndexedFile) -> Vec<u8> {
    let mut identity = Vec::new();
    identity.long(file.process_key);
    identity.long(file.anchors.first().map_or(0, |anchor| anchor.tick));
    identity.text(file.path.file_name().unwrap_or_default().as_encoded_bytes());
    identity
}

/// The events that processes without a file have lost.
fn read_tallies(paths: &[PathBuf], skipped: &mut Vec<String>) -> u64 {
    let mut lost = 0_u64;
    for path in paths {
        match u64_at(&std::fs::read(path).unwrap_or_default(), tally::EVENTS) {
            Some(events) => lost = lost.saturating_add(events),
            None => skipped.push(format!(
                "{}: it is empty: the disk had no room for some process's trace, nor to count what was lost",
                path.display()
            )),
        }
    }
    lost
}
