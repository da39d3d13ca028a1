//! The files that the user's paths stand for.

use std::path::{Path, PathBuf};
use std::{fs, io};

use rangemark_format::{SAMPLES_EXTENSION, is_trace_file, tally};

use crate::error::{Error, Problem};
use crate::maps::TextMap;
use crate::runs::RecordedRun;
use crate::sort::sort_by;

#[derive(Default)]
pub(crate) struct Listing {
    pub traces: Vec<PathBuf>,
    pub tallies: Vec<PathBuf>,
    pub samples: Vec<PathBuf>,
    pub runs: Vec<RecordedRun>,
    /// The canonical paths so far, since a file may be reached by two.
    seen: TextMap,
}

/// What a folder has of a trace.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum FolderHolds {
    Nothing,
    /// A run that recorded nothing is a trace with no events.
    RunsOrTallies,
    TraceFiles,
}

impl Listing {
    /// A folder with no trace files stands for the folders directly in it, as `RANGEMARK_OUTPUT=out/%rank%` makes them.
    pub fn of(paths: &[&Path]) -> Result<Self, Error> {
        let mut listing = Self::default();
        for &path in paths {
            if !path.is_dir() {
                if listing.is_new(path) {
                    listing.traces.push(path.into());
                }
                continue;
            }
            let entries = sorted_entries(path).map_err(|error| Error::io(path, error))?;
            let mut holds = listing.add_folder(&entries);
            if holds != FolderHolds::TraceFiles {
                for entry in &entries {
                    holds = holds.max(listing.add_folder(&sorted_entries(entry).unwrap_or_default()));
                }
            }
            if holds == FolderHolds::Nothing {
                return Err(Error { path: path.into(), problem: Problem::NoTraceFiles });
            }
        }
        Ok(listing)
    }

    fn add_folder(&mut self, entries: &[PathBuf]) -> FolderHolds {
        let mut holds = FolderHolds::Nothing;
        let first_run = self.runs.len();
        for path in entries {
            // macOS puts such a file beside each that it copies to another system.
            if path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"._")) {
                continue;
            }
            if is_trace_file(path) && path.is_file() {
                holds = FolderHolds::TraceFiles;
                if self.is_new(path) {
                    self.traces.push(path.clone());
                }
            } else if path.ends_with(tally::FILE_NAME) && path.is_file() {
                holds = holds.max(FolderHolds::RunsOrTallies);
                if self.is_new(path) {
                    self.tallies.push(path.clone());
                }
            } else if path.extension() == Some(SAMPLES_EXTENSION.as_ref()) && path.is_file() {
                holds = holds.max(FolderHolds::RunsOrTallies);
                if self.is_new(path) {
                    self.samples.push(path.clone());
                }
            } else if let Some(run) = RecordedRun::read(path) {
                holds = holds.max(FolderHolds::RunsOrTallies);
                self.runs.push(run);
            }
        }
        sort_by(&mut self.runs[first_run..], |a, b| a.started_unix_ns.cmp(&b.started_unix_ns));
        holds
    }

    fn is_new(&mut self, path: &Path) -> bool {
        let canonical = path.canonicalize().unwrap_or(path.into());
        self.seen.insert(canonical.into_os_string().into_encoded_bytes(), 0).is_none()
    }
}

pub(crate) fn sorted_entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        paths.push(entry?.path());
    }
    sort_by(&mut paths, |a, b| a.as_os_str().cmp(b.as_os_str()));
    Ok(paths)
}
