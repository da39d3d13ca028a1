//! Finding the files that repeat another's events, so that no event counts twice.
//!
//! Users keep one run in several forms: the database beside its CSV, what `rocpd convert` or `rocpd merge` made
//! of it, a gzipped or renamed copy. Names cannot tell, since a second run with the same `-o` leaves the first
//! one's other formats in place. So the rows are compared. Two that start and end in the same nanoseconds, in
//! runs that may be one, are the same event.
//!
//! The unit is a *part*: the rows that one file has of one run. Parts are ranked by how much their format keeps,
//! then by size. A part whose rows are all in better parts is dropped. If only some are, the import is refused.
//!
//! To compare without holding the rows, each leaves a small fingerprint in an external sort, which brings those
//! with equal times together. Each row of such a group looks for its like in a better part, and its own part
//! counts the finds.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use rangemark_analysis::sorter::{ExternalSorter, SortedRows};
use rustc_hash::FxHashMap;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::events::RowTimes;
use super::files;
use super::runs::ProfilerRun;

/// The earlier ones keep more of each event.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum InputFormat {
    Database,
    Json,
    Csv,
    /// From `rocpd convert`, which may leave out marks and the markers' texts.
    ConvertedCsv,
}

/// An index into [`Repeats::parts`].
pub type PartIndex = u32;

/// Formats differ in these, so they are compared only between files of one format.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct ThreadAndText {
    pub tid: u32,
    pub text: u32,
}

/// What is compared of a row. The end comes first, since rows arrive nearly in that order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Fingerprint {
    end_ns: u64,
    start_ns: u64,
    owner: u32,
    part: PartIndex,
    details: ThreadAndText,
}

impl Fingerprint {
    fn coincides_with(&self, other: &Self) -> bool {
        self.end_ns == other.end_ns && self.start_ns == other.start_ns && self.owner == other.owner
    }
}

/// Equal rows of one part.
struct EqualRows {
    part: usize,
    details: ThreadAndText,
    count: u64,
}

struct FilePart {
    path: PathBuf,
    format: InputFormat,
    run: usize,
    rows: u64,
    is_dropped: bool,
}

/// The least is the best. The run comes before the part, so that all the tables that are kept are of one copy of it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct PartRank {
    format: InputFormat,
    rows_of_run: Reverse<u64>,
    run: usize,
    rows: Reverse<u64>,
    index: usize,
}

/// How many of a part's rows have been found in better parts, and the last of those.
#[derive(Clone, Copy, Default)]
struct FoundRows {
    rows: u64,
    part: usize,
}

impl FoundRows {
    fn add(&mut self, rows: u64, part: Option<usize>) {
        if let Some(part) = part {
            self.rows += rows;
            self.part = part;
        }
    }
}

#[derive(Clone, Copy, Default)]
struct PartOverlap {
    repeated: FoundRows,
    /// Those that would be repeats, but for being of runs that are known to be different.
    lookalike: FoundRows,
}

pub struct Repeats {
    parts: Vec<FilePart>,
    fingerprints: ExternalSorter<Fingerprint>,
    /// The file being read, and its parts by run.
    path: PathBuf,
    format: InputFormat,
    parts_of_file: FxHashMap<usize, PartIndex>,
}

impl Repeats {
    pub fn new(scratch: &Path) -> Self {
        Self {
            parts: Vec::new(),
            fingerprints: ExternalSorter::new(scratch),
            path: PathBuf::new(),
            format: InputFormat::Csv,
            parts_of_file: FxHashMap::default(),
        }
    }

    pub fn start_file(&mut self, path: &Path, format: InputFormat) {
        self.path = path.into();
        self.format = format;
        self.parts_of_file.clear();
    }

    /// Drops what has been added since `start_file`.
    pub fn discard_file(&mut self) {
        for &part in self.parts_of_file.values() {
            self.parts[part as usize].is_dropped = true;
        }
    }

    /// Counts a row of the file being read. `owner` is the pid of a call. For device work, which has none in the
    /// CSV, it is a number for its kind.
    pub fn add(
        &mut self,
        run: usize,
        times: RowTimes,
        owner: u32,
        details: ThreadAndText,
    ) -> io::Result<PartIndex> {
        let part = *self.parts_of_file.entry(run).or_insert_with(|| {
            self.parts.push(FilePart {
                path: self.path.clone(),
                format: self.format,
                run,
                rows: 0,
                is_dropped: false,
            });
            self.parts.len() as PartIndex - 1
        });
        self.parts[part as usize].rows += 1;
        self.fingerprints.push(Fingerprint {
            end_ns: times.end_ns,
            start_ns: times.start_ns,
            owner,
            part,
            details,
        })?;
        Ok(part)
    }

    pub fn is_dropped(&self, part: PartIndex) -> bool {
        self.parts[part as usize].is_dropped
    }

    pub fn has_dropped(&self) -> bool {
        self.parts.iter().any(|part| part.is_dropped)
    }

    pub fn kept_rows(&self) -> u64 {
        self.kept_parts().map(|part| part.rows).sum()
    }

    fn kept_parts(&self) -> impl Iterator<Item = &FilePart> {
        self.parts.iter().filter(|part| !part.is_dropped)
    }

    /// Drops the parts that repeat others, once every file has been read. Returns notes that say so.
    pub fn drop_repeated(&mut self, runs: &mut [ProfilerRun]) -> Result<Vec<String>> {
        let overlaps = self.compare(runs)?;
        let notes = self.explain(&overlaps)?;
        for (part, overlap) in self.parts.iter_mut().zip(overlaps) {
            part.is_dropped |= overlap.repeated.rows > 0;
        }
        // What is in doubt about a copy says nothing about the original.
        let kept_runs: BTreeSet<_> = self.kept_parts().map(|part| part.run).collect();
        for part in &self.parts {
            if !kept_runs.contains(&part.run) {
                runs[part.run].notes.clear();
            }
        }
        Ok(notes)
    }

    /// The notes on what was found, or the error if a part repeats only some of its rows.
    fn explain(&self, overlaps: &[PartOverlap]) -> Result<Vec<String>> {
        let mut notes = Vec::new();
        let mut copies_by_original = BTreeMap::<usize, Vec<PathBuf>>::new();
        for (part, PartOverlap { repeated, lookalike }) in self.parts.iter().zip(overlaps) {
            let path = part.path.display();
            if repeated.rows > 0 {
                ensure!(
                    repeated.rows == part.rows,
                    "{} of the {} events in {path} are in {} too, and would count twice; import only one of them",
                    repeated.rows,
                    part.rows,
                    self.parts[repeated.part].path.display()
                );
                copies_by_original.entry(repeated.part).or_default().push(part.path.clone());
            } else if lookalike.rows == part.rows {
                notes.push(format!(
                    "{path} has the same times as {}, but seems to be of another host or process, so both count",
                    self.parts[lookalike.part].path.display()
                ));
            }
        }
        for (original, copies) in copies_by_original {
            let original = &self.parts[original];
            let form = match original.format {
                InputFormat::Database => "database",
                InputFormat::Json => "JSON",
                InputFormat::Csv | InputFormat::ConvertedCsv => "table",
            };
            notes.push(format!(
                "the events in {} repeat the {form} {}, and count once",
                files::mention(&copies),
                original.path.display()
            ));
        }
        notes.dedup();
        Ok(notes)
    }

    /// By part, what it has in common with better ones.
    fn compare(&mut self, runs: &[ProfilerRun]) -> io::Result<Vec<PartOverlap>> {
        let ranks = self.ranks(runs.len());
        let mut overlaps = vec![PartOverlap::default(); self.parts.len()];
        let mut sorted = self.fingerprints.finish()?;
        let mut group = Vec::new();
        while self.next_group(&mut sorted, &mut group)? {
            // Nearly always, all are of one part.
            if group.iter().all(|rows| rows.part == group[0].part) {
                continue;
            }
            for rows in &group {
                let part = &self.parts[rows.part];
                let mut original: Option<usize> = None;
                let mut lookalike = None;
                for other_rows in &group {
                    let other = &self.parts[other_rows.part];
                    let other_rank = ranks[other_rows.part];
                    let is_one_format = part.format == other.format;
                    if other_rank >= ranks[rows.part] || (is_one_format && rows.details != other_rows.details)
                    {
                        continue;
                    }
                    if !runs[part.run].may_be(&runs[other.run], is_one_format) {
                        lookalike = Some(other_rows.part);
                    } else if original.is_none_or(|best| other_rank < ranks[best]) {
                        original = Some(other_rows.part);
                    }
                }
                overlaps[rows.part].repeated.add(rows.count, original);
                overlaps[rows.part].lookalike.add(rows.count, lookalike);
            }
        }
        Ok(overlaps)
    }

    fn ranks(&self, runs: usize) -> Vec<PartRank> {
        let mut rows_of_run = vec![0; runs];
        for part in &self.parts {
            rows_of_run[part.run] += part.rows;
        }
        let rank = |(index, part): (usize, &FilePart)| PartRank {
            format: part.format,
            rows_of_run: Reverse(rows_of_run[part.run]),
            run: part.run,
            rows: Reverse(part.rows),
            index,
        };
        self.parts.iter().enumerate().map(rank).collect()
    }

    /// Fills `group` with the next rows that coincide, except those of discarded files. False at the end.
    fn next_group(
        &self,
        sorted: &mut SortedRows<Fingerprint>,
        group: &mut Vec<EqualRows>,
    ) -> io::Result<bool> {
        group.clear();
        let Some(&first) = sorted.peek() else { return Ok(false) };
        while let Some(row) = sorted.next_if(|row| row.coincides_with(&first))? {
            if self.is_dropped(row.part) {
                continue;
            }
            let part = row.part as usize;
            match group.last_mut() {
                Some(last) if last.part == part && last.details == row.details => last.count += 1,
                _ => group.push(EqualRows { part, details: row.details, count: 1 }),
            }
        }
        Ok(true)
    }
}
