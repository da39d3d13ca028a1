//! Turning rocprofv3's output into a trace.
//!
//! Its rows come in order of ending, table by table, and a trace has each thread's begins and ends in time
//! order. So rows are sorted on disk, and device work is joined to its calls there.

mod csv;
mod json;
mod records;
mod rows;
mod sheet;
mod sorter;
mod write;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use csv::{Content, Table};
use rows::{Rows, Run};

/// What was imported.
pub struct Imported {
    /// How many events.
    pub events: u64,
    /// What was passed over or is in doubt. They may hold users' text.
    pub notes: Vec<String>,
}

enum Format {
    Csv(Content),
    Json,
    Rocpd,
    Unknown,
}

/// The files of one run share a folder and the start of their names.
type RunName = (PathBuf, Option<String>);

/// Writes trace files into `folder`, from the files named and those anywhere under the folders named.
pub fn import(paths: &[PathBuf], folder: &Path, accept_rounded: bool) -> Result<Imported> {
    let (mut rows, mut notes) = (Rows::new(folder)?, Vec::new());
    let (mut tables, mut from_json, mut databases) =
        (BTreeMap::<_, Vec<_>>::new(), BTreeSet::new(), Vec::new());
    for (path, is_named) in list(paths)? {
        let shown = path.display();
        match format(&path).with_context(|| shown.to_string())? {
            Format::Json if json::read(&path, &mut rows).with_context(|| shown.to_string())? => {
                from_json.insert(run_name(&path));
            }
            Format::Csv(Content::Statistics) if !is_named => {}
            Format::Csv(Content::Statistics) => notes.push(format!("{shown} has statistics, not events")),
            Format::Csv(Content::Other) => notes.push(format!("{shown} is a table that is not imported")),
            Format::Csv(content) => tables.entry(run_name(&path)).or_default().push((content, path)),
            Format::Rocpd => databases.push(path),
            _ if is_named && !is_other_output(&path) => {
                bail!("{shown} is not rocprofv3's JSON, and has no header of one of its CSV tables")
            }
            _ if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("csv")) => {
                notes.push(format!("{shown} is passed over: it has no header of one of rocprofv3's tables"));
            }
            _ => {}
        }
    }
    for path in databases {
        let name = run_name(&path);
        ensure!(
            from_json.contains(&name) || tables.contains_key(&name),
            "{0} is a rocpd database, which is not read; convert it with `rocpd convert -i {0} --output-format csv`, \
             or run rocprofv3 with `--output-format json`",
            path.display()
        );
    }
    adopt_renamed(&mut tables);
    let has_several_folders =
        tables.keys().any(|name| tables.keys().next().is_some_and(|first| first.0 != name.0));
    for (name, mut files) in tables {
        if name.1.is_some() && from_json.contains(&name) {
            notes
                .push(format!("{} and the other CSV files of its run repeat the JSON", files[0].1.display()));
            continue;
        }
        let mut run = Run::default();
        // By default the files are HOST/PID_*.
        run.pid = name.1.as_ref().and_then(|prefix| prefix.parse().ok()).filter(|&pid| pid != 0);
        let host = name.0.file_name().filter(|_| has_several_folders && run.pid.is_some());
        run.host = host.unwrap_or_default().to_string_lossy().into();
        rows.runs.push(run);
        files.sort();
        for (_, path) in files {
            let table = Table::open(&path)?.with_context(|| format!("{} has changed", path.display()))?;
            let run = rows.runs.len() - 1;
            table.read(&mut rows, run, accept_rounded)?;
        }
    }
    if rows.count == 0 {
        let places: Vec<_> = paths.iter().map(|path| path.display().to_string()).collect();
        let reasons: String = notes.iter().map(|note| format!("; {note}")).collect();
        bail!("no markers, calls, kernels or copies in {}{reasons}", places.join(", "));
    }
    if rows.nameless > 0 {
        let note = format!("{} events are past the limit on distinct names, and lost theirs", rows.nameless);
        rows.runs.iter_mut().for_each(|run| run.notes.push(note.clone()));
    }
    notes.extend(rows.runs.iter().flat_map(|run| run.notes.clone()).collect::<BTreeSet<_>>());
    let events = rows.count;
    write::write(rows.order(folder)?, folder)?;
    Ok(Imported { events, notes })
}

/// Each file once, and whether it was named itself.
fn list(paths: &[PathBuf]) -> Result<Vec<(PathBuf, bool)>> {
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

fn format(path: &Path) -> Result<Format> {
    let mut start = Vec::new();
    File::open(path)?.take(4096).read_to_end(&mut start)?;
    Ok(match start.strip_prefix(sheet::UTF8_MARK).unwrap_or(&start).trim_ascii_start() {
        [b'{', ..] => Format::Json,
        text if text.starts_with(b"SQLite format 3\0") => Format::Rocpd,
        _ => Table::open(path)?.map_or(Format::Unknown, |table| Format::Csv(table.content)),
    })
}

/// Whether a shell's `*` may have picked it up beside the tables.
fn is_other_output(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| ["pftrace", "otf2", "def"].iter().any(|known| extension == *known))
        && run_name(path).1.is_some()
}

fn run_name(path: &Path) -> RunName {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
    let apis = ["marker", "hip", "hsa", "rccl", "rocdecode", "rocjpeg", "level_zero"]
        .map(|api| format!("{api}_api_trace"));
    let mut endings =
        apis.iter().map(String::as_str).chain(["kernel_trace", "memory_copy_trace", "agent_info", "results"]);
    let prefix = endings
        .find_map(|ending| stem.strip_suffix(ending))
        .map(|prefix| prefix.trim_end_matches('_').into());
    let folder = path.canonicalize().ok().and_then(|path| Some(path.parent()?.into()));
    (folder.unwrap_or_default(), prefix)
}

/// Files whose names say nothing join the run in their folder, if there is just one.
fn adopt_renamed<T>(tables: &mut BTreeMap<RunName, Vec<T>>) {
    for folder in tables.keys().filter(|name| name.1.is_none()).map(|name| name.0.clone()).collect::<Vec<_>>()
    {
        let named: Vec<_> =
            tables.keys().filter(|name| name.0 == folder && name.1.is_some()).cloned().collect();
        if let [only] = &named[..] {
            let files = tables.remove(&(folder, None)).unwrap_or_default();
            tables.entry(only.clone()).or_default().extend(files);
        }
    }
}
