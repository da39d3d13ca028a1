//! Listing the input, and what its files' names say.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, ensure};

/// What follows the prefix in the names that rocprofv3 and `rocpd convert` give.
const ENDINGS: &str = "marker_api_trace hip_api_trace hsa_api_trace rccl_api_trace rocdecode_api_trace \
    rocjpeg_api_trace level_zero_api_trace regions_trace kernel_trace memory_copy_trace agent_info results";

/// The files of one run share a folder and the start of their names.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct RunName {
    pub folder: PathBuf,
    /// `None` if the file has been renamed.
    pub prefix: Option<String>,
}

impl RunName {
    pub fn of(path: &Path) -> Self {
        let stem = without_gz(path).file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
        let prefix = ENDINGS.split(' ').find_map(|ending| stem.strip_suffix(ending));
        let mut folder = path.canonicalize().unwrap_or_default();
        folder.pop();
        Self { folder, prefix: prefix.map(|prefix| prefix.trim_end_matches('_').into()) }
    }

    /// The prefix is the pid unless the user chose another.
    pub fn pid(&self) -> Option<u32> {
        let pid = self.prefix.as_ref()?.parse().ok()?;
        if pid == 0 { None } else { Some(pid) }
    }
}

pub struct InputFile {
    pub path: PathBuf,
    /// The user named the file itself, not a folder above it.
    pub is_named: bool,
}

/// Each file once, however many paths lead to it. A folder's entries come in order of name, without hidden ones.
pub fn list(paths: &[PathBuf]) -> Result<Vec<InputFile>> {
    let mut files = Vec::new();
    let mut seen = HashSet::new();
    // The next is last.
    let mut pending: Vec<_> =
        paths.iter().rev().map(|path| InputFile { path: path.clone(), is_named: true }).collect();
    while let Some(file) = pending.pop() {
        let path = &file.path;
        let shown = || path.display().to_string();
        if !file.is_named && !path.is_dir() && !path.is_file() {
            continue;
        }
        let metadata = fs::metadata(path).with_context(shown)?;
        ensure!(
            metadata.is_dir() || metadata.is_file(),
            "{} is not a file; it must be read more than once",
            shown()
        );
        if !seen.insert(path.canonicalize().with_context(shown)?) {
            continue;
        }
        if metadata.is_file() {
            files.push(file);
        } else {
            let entries = visible_entries(path).with_context(shown)?;
            pending.extend(entries.into_iter().rev().map(|path| InputFile { path, is_named: false }));
        }
    }
    Ok(files)
}

fn visible_entries(folder: &Path) -> io::Result<BTreeSet<PathBuf>> {
    let mut paths = BTreeSet::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if !entry.file_name().as_encoded_bytes().starts_with(b".") {
            paths.insert(entry.path());
        }
    }
    Ok(paths)
}

/// The path that a file had before `gzip`.
pub fn without_gz(path: &Path) -> PathBuf {
    if path.extension().is_some_and(|last| last == "gz") { path.with_extension("") } else { path.into() }
}

/// Whether its name suggests a file that is imported, so that passing it over needs a word.
pub fn has_known_extension(path: &Path) -> bool {
    let extension = without_gz(path).extension().unwrap_or_default().to_ascii_lowercase();
    extension == "csv" || extension == "json" || extension == "db"
}

/// Files whose names say nothing join the run in their folder, if there is just one.
pub fn adopt_renamed<T>(tables: &mut BTreeMap<RunName, Vec<T>>) {
    let (named, renamed): (Vec<_>, Vec<_>) = tables.keys().cloned().partition(|name| name.prefix.is_some());
    for name in renamed {
        let beside: Vec<_> = named.iter().filter(|other| other.folder == name.folder).collect();
        if let [only] = beside[..] {
            let files = tables.remove(&name).unwrap_or_default();
            tables.entry(only.clone()).or_default().extend(files);
        }
    }
}

/// The first of some files, as the subject of a sentence about them all.
pub fn mention(paths: &[PathBuf]) -> String {
    match paths {
        [] => String::new(),
        [only] => only.display().to_string(),
        [first, rest @ ..] => format!("{} (like {} more)", first.display(), rest.len()),
    }
}
