//! Listing the input, and what its files' names say.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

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
    /// The prefix is the pid unless the user chose another.
    pub fn pid(&self) -> Option<u32> {
        let pid = self.prefix.as_ref()?.parse().ok()?;
        if pid == 0 { None } else { Some(pid) }
    }
}

/// Each file once, and whether it was named itself.
pub fn list(paths: &[PathBuf]) -> Result<Vec<(PathBuf, bool)>> {
    let mut waiting: Vec<_> = paths.iter().rev().map(|path| (path.clone(), true)).collect();
    let (mut files, mut seen) = (Vec::new(), HashSet::new());
    while let Some((path, is_named)) = waiting.pop() {
        let shown = || path.display().to_string();
        if !is_named && !path.is_dir() && !path.is_file() {
            continue;
        }
        let about = fs::metadata(&path).with_context(shown)?;
        ensure!(
            about.is_dir() || about.is_file(),
            "{} is not a file; it must be read more than once",
            shown()
        );
        if !seen.insert(path.canonicalize().with_context(shown)?) {
            continue;
        } else if about.is_file() {
            files.push((path, is_named));
            continue;
        }
        let entries =
            fs::read_dir(&path).and_then(Iterator::collect::<Result<Vec<_>, _>>).with_context(shown)?;
        let visible = entries.iter().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
        waiting.extend(visible.map(|entry| (entry.path(), false)).collect::<BTreeSet<_>>().into_iter().rev());
    }
    Ok(files)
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

pub fn run_name(path: &Path) -> RunName {
    let stem = without_gz(path).file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
    let prefix = ENDINGS.split(' ').find_map(|ending| stem.strip_suffix(ending));
    let mut folder = path.canonicalize().unwrap_or_default();
    folder.pop();
    RunName { folder, prefix: prefix.map(|prefix| prefix.trim_end_matches('_').into()) }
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
pub fn shown(paths: &[PathBuf]) -> String {
    match paths {
        [] => String::new(),
        [only] => only.display().to_string(),
        [first, rest @ ..] => format!("{} (like {} more)", first.display(), rest.len()),
    }
}
