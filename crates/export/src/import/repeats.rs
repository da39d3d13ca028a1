//! Finding the files that repeat another's events, so that no event counts twice.
//!
//! Users keep one run in several forms: the database beside its CSV, what `rocpd convert` or `rocpd merge` made
//! of it, a gzipped or renamed copy. Names cannot tell, since a second run with the same `-o` leaves the first
//! one's other formats in place. So the rows are compared. Two that start and end in the same nanoseconds, in
//! runs that may be one, are the same event.
//!
//! The unit is a *part*: the rows that one file has of one run. Parts are ranked by how much their format keeps,
//! then by size. A part whose rows are all in better parts is dropped. If only some are, the import is refused.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::files;
use super::runs::Run;
use super::sorter::Sorter;

/// The format of a file. The earlier ones keep more of each event.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    Database,
    Json,
    Table,
    /// From `rocpd convert`, which may leave out marks and the markers' texts.
    ConvertedTable,
}

/// What is compared of a row.
pub struct Fingerprint {
    pub times: [u64; 2],
    /// The pid of a call. For device work, which has none in the CSV, a number for its kind.
    pub owner: u32,
    /// Formats differ in these two, so they count only between files of one format.
    pub tid: u32,
    pub text: u32,
}

struct Part {
    path: PathBuf,
    origin: Origin,
    run: usize,
    rows: u64,
    is_dropped: bool,
}

/// How many of a part's rows have been found in better parts, and the last of those.
#[derive(Clone, Copy, Default)]
struct Found {
    rows: u64,
    part: usize,
}

pub struct Repeats {
    parts: Vec<Part>,
    /// The file being read, and its parts by run.
    file: (PathBuf, Origin),
    parts_of_file: HashMap<usize, usize>,
    /// The end, the start, the owner above the part, and the tid above the text.
    fingerprints: Sorter<4>,
}

impl Repeats {
    pub fn new(scratch: &Path) -> io::Result<Self> {
        let (file, fingerprints) = ((PathBuf::new(), Origin::Table), Sorter::new(scratch)?);
        Ok(Self { parts: Vec::new(), file, parts_of_file: HashMap::new(), fingerprints })
    }

    pub fn start_file(&mut self, path: &Path, origin: Origin) {
        self.file = (path.into(), origin);
        self.parts_of_file.clear();
    }

    /// Drops what has been added since `start_file`.
    pub fn discard_file(&mut self) {
        for &part in self.parts_of_file.values() {
            self.parts[part].is_dropped = true;
        }
    }

    /// Counts a row of the file being read, and returns the number of its part.
    pub fn add(&mut self, run: usize, row: Fingerprint) -> io::Result<u64> {
        let part = *self.parts_of_file.entry(run).or_insert_with(|| {
            let (path, origin) = self.file.clone();
            self.parts.push(Part { path, origin, run, rows: 0, is_dropped: false });
            self.parts.len() - 1
        });
        self.parts[part].rows += 1;
        let Fingerprint { times: [start, end], owner, tid, text } = row;
        let pair = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
        self.fingerprints.push([end, start, pair(owner, part as u32), pair(tid, text)])?;
        Ok(part as u64)
    }

    pub fn is_dropped(&self, part: u64) -> bool {
        self.parts[part as usize].is_dropped
    }

    pub fn has_dropped(&self) -> bool {
        self.parts.iter().any(|part| part.is_dropped)
    }

    pub fn kept_rows(&self) -> u64 {
        self.parts.iter().filter(|part| !part.is_dropped).map(|part| part.rows).sum()
    }

    /// Drops the parts that repeat others, once every file has been read. Returns notes that say so.
    pub fn find(&mut self, runs: &mut [Run]) -> Result<Vec<String>> {
        let (repeated, alike) = self.compare(runs)?;
        let (mut notes, mut by_original) = (Vec::new(), BTreeMap::<usize, Vec<PathBuf>>::new());
        for (index, part) in self.parts.iter().enumerate() {
            let (path, Found { rows, part: original }) = (part.path.display(), repeated[index]);
            ensure!(
                rows == 0 || rows == part.rows,
                "{rows} of the {} events in {path} are in {} too, and would count twice; import only one of them",
                part.rows,
                self.parts[original].path.display()
            );
            if rows > 0 {
                by_original.entry(original).or_default().push(part.path.clone());
            } else if alike[index].rows == part.rows {
                notes.push(format!(
                    "{path} has the same times as {}, but seems to be of another host or process, so both count",
                    self.parts[alike[index].part].path.display()
                ));
            }
        }
        for (original, paths) in by_original {
            let Part { path, origin, .. } = &self.parts[original];
            let form = match origin {
                Origin::Database => "database",
                Origin::Json => "JSON",
                Origin::Table | Origin::ConvertedTable => "table",
            };
            let (copies, original) = (files::shown(&paths), path.display());
            notes.push(format!("the events in {copies} repeat the {form} {original}, and count once"));
        }
        for (part, found) in self.parts.iter_mut().zip(repeated) {
            part.is_dropped |= found.rows > 0;
        }
        // What is in doubt about a copy says nothing about the original.
        let kept: HashSet<_> =
            self.parts.iter().filter(|part| !part.is_dropped).map(|part| part.run).collect();
        for part in self.parts.iter().filter(|part| !kept.contains(&part.run)) {
            runs[part.run].notes.clear();
        }
        notes.dedup();
        Ok(notes)
    }

    /// By part: the rows that repeat another's, and those that would but for the runs being different ones.
    fn compare(&mut self, runs: &[Run]) -> io::Result<(Vec<Found>, Vec<Found>)> {
        let mut repeated = vec![Found::default(); self.parts.len()];
        let mut alike = repeated.clone();
        let mut sorted = self.fingerprints.finish()?;
        let mut run_rows = vec![0; runs.len()];
        self.parts.iter().for_each(|part| run_rows[part.run] += part.rows);
        // The run comes before the part, so that all the tables that are kept are of one copy of it.
        let rank = |index: usize| {
            let part = &self.parts[index];
            (part.origin, Reverse(run_rows[part.run]), part.run, Reverse(part.rows), index)
        };
        // The rows with the same times and owner: a part, a tid and text, and how many there are of those.
        let mut group: Vec<(usize, u64, u64)> = Vec::new();
        while let Some(&[end, start, first, _]) = sorted.peek() {
            group.clear();
            let is_in_group = |row: &[u64; 4]| row[..2] == [end, start] && row[2] >> 32 == first >> 32;
            while let Some([_, _, word, details]) = sorted.next_if(is_in_group)? {
                let part = word as u32 as usize;
                match group.last_mut() {
                    _ if self.parts[part].is_dropped => {}
                    Some(last) if (last.0, last.1) == (part, details) => last.2 += 1,
                    _ => group.push((part, details, 1)),
                }
            }
            if group.first().map(|row| row.0) == group.last().map(|row| row.0) {
                continue;
            }
            for &(index, details, count) in &group {
                let part = &self.parts[index];
                let (mut original, mut lookalike) = (None, None);
                for &(other_index, other_details, _) in &group {
                    let other = &self.parts[other_index];
                    let is_one_format = part.origin == other.origin;
                    if rank(other_index) >= rank(index) || (is_one_format && details != other_details) {
                        continue;
                    }
                    if !runs[part.run].may_be(&runs[other.run], is_one_format) {
                        lookalike = Some(other_index);
                    } else if original.is_none_or(|best| rank(other_index) < rank(best)) {
                        original = Some(other_index);
                    }
                }
                for (found, other) in [(&mut repeated[index], original), (&mut alike[index], lookalike)] {
                    if let Some(part) = other {
                        *found = Found { rows: found.rows + count, part };
                    }
                }
            }
        }
        Ok((repeated, alike))
    }
}
