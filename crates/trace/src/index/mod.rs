//! Opening files: finding their blocks, and putting them together as processes and threads.

mod blocks;
mod file;
mod names;
mod scan;
mod threads;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

pub(crate) use file::{Block, File, Stream};
pub(crate) use names::{HIDDEN, NAME_LOST};
use rangemark_recorder::format::{EXTENSION, header};
pub(crate) use threads::Unit;

use crate::clock::Clock;
use crate::order::{Order, grouped};
use crate::runs::Run;
use crate::{Ending, Error, Problem, Process, Trace, parallel};

pub(crate) fn open(paths: &[&Path]) -> Result<Trace, Error> {
    let mut runs = Vec::new();
    let paths = list(paths, &mut runs)?;
    let names = std::sync::Mutex::new(names::Table::default());
    let opened = parallel::share(paths.len(), Vec::new, |opened, index| {
        opened.push((index, File::open(&paths[index], &names)))
    });
    let mut opened: Vec<_> = opened.into_iter().flatten().collect();
    opened.order_by_key(|(index, _)| *index);
    let (mut files, mut notes) = (Vec::new(), Vec::new());
    for ((_, file), path) in opened.into_iter().zip(&paths) {
        match file {
            Ok(Ok(file)) => files.push(file),
            Ok(Err(why)) => notes.push(format!("{}: skipped, {why}", path.display())),
            // One bad file among a thousand ranks' must not hide the rest.
            Err(Problem::NotATrace) if paths.len() > 1 && is_trace_file(path) => {
                notes.push(format!("{}: skipped, it is not a rangemark trace", path.display()));
            }
            Err(problem) => return Err(Error { path: path.clone(), problem }),
        }
    }
    // The same file by two paths, or a copy of it, counts once.
    let mut seen = std::collections::HashSet::new();
    files.retain(|file| {
        file.is_imported()
            || seen.insert((
                file.process_key,
                file.anchors.first().map(|anchor| anchor.tick),
                file.path.file_name().map(ToOwned::to_owned),
            ))
    });

    let (clocks, boot_moment_ns) = fit_clocks(&mut files);
    let names = names.into_inner().unwrap_or_else(std::sync::PoisonError::into_inner).finish(&mut files);
    let processes = group_processes(&mut files, &clocks);
    names::hide_doubled_markers(&mut files, &names);
    let mut next_id = 1;
    for file in &mut files {
        file.number_records(&mut next_id);
    }
    let (threads, units) = threads::group(&files, &clocks, processes.len());
    Ok(Trace {
        processes,
        threads,
        names,
        boot_moment_ns,
        id_limit: next_id,
        runs,
        skipped_files: notes,
        files,
        clocks,
        units,
    })
}

fn is_trace_file(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == EXTENSION)
}

/// The files that `paths` stand for. A folder with no trace files stands for the folders directly in it,
/// as `RANGEMARK_OUTPUT=out/%rank%` makes them. The runs noted in those folders are added to `runs`.
fn list(paths: &[&Path], runs: &mut Vec<Run>) -> Result<Vec<PathBuf>, Error> {
    let entries = |folder: &Path| {
        let entries =
            std::fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut entries: Vec<_> =
            entries.map_err(|error| Error { path: folder.into(), problem: error.into() })?;
        entries.order();
        Ok(entries)
    };
    let is_trace = |path: &PathBuf| is_trace_file(path) && path.is_file();
    let mut files = Vec::new();
    for &path in paths {
        if !path.is_dir() {
            files.push(path.into());
            continue;
        }
        let mut found = entries(path)?;
        let mut noted = Run::read_all(path);
        if !found.iter().any(is_trace) {
            found.retain(|entry| entry.is_dir());
            noted.extend(found.iter().flat_map(|folder| Run::read_all(folder)));
            found = found.iter().flat_map(|folder| entries(folder).unwrap_or_default()).collect();
        }
        found.retain(is_trace);
        // A run that recorded nothing is a trace with no events.
        if found.is_empty() && noted.is_empty() {
            return Err(Error { path: path.into(), problem: Problem::NoTraceFiles });
        }
        files.extend(found);
        runs.extend(noted);
    }
    let mut seen = std::collections::HashSet::new();
    files.retain(|file| seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())));
    Ok(files)
}

/// Gives each file its clock. The trace's clock is `CLOCK_BOOTTIME` of the host that booted first, and
/// the others are placed by wall time. Also gives the wall time of that boot.
fn fit_clocks(files: &mut [File]) -> (Vec<Clock>, Option<u64>) {
    let all: Vec<_> = (0..files.len()).collect();
    let mut moments = Vec::new();
    for members in grouped(all.clone(), |&index| files[index].boot) {
        let anchors = members.iter().flat_map(|&index| &files[index].anchors);
        let mut estimates: Vec<_> =
            anchors.map(|anchor| anchor.real_ns.saturating_sub(anchor.boot_ns)).collect();
        estimates.order();
        moments.extend(estimates.get(estimates.len() / 2).map(|&median| (files[members[0]].boot, median)));
    }
    let earliest = moments.iter().map(|moment| moment.1).min();
    let mut clocks = Vec::new();
    for members in grouped(all, |&index| (files[index].boot, files[index].clock_kind)) {
        let (boot, kind) = (files[members[0]].boot, files[members[0]].clock_kind);
        let moment = moments.iter().find(|moment| moment.0 == boot).map(|moment| moment.1);
        let anchors: Vec<_> = members.iter().flat_map(|&index| &files[index].anchors).copied().collect();
        let heads = members.iter().flat_map(|&index| files[index].blocks()).map(|block| &block.head);
        let pairs =
            heads.filter(|head| head.boot_ns != 0).map(|head| (head.first_tick, head.boot_ns)).collect();
        let offset_ns = moment.zip(earliest).map_or(0, |(moment, earliest)| moment - earliest);
        members.iter().for_each(|&index| files[index].clock = clocks.len());
        clocks.push(Clock { offset_ns, ..Clock::fit(kind == header::CLOCK_NANOSECONDS, &anchors, pairs) });
    }
    // An import has bare `CLOCK_BOOTTIME`. It joins the recorded process that had its pid at that time.
    for index in (0..files.len()).filter(|&index| files[index].is_imported()).collect::<Vec<_>>() {
        let (first, last) = files[index].span();
        let twin = files
            .iter()
            .filter(|file| !file.is_imported() && file.about.pid == files[index].about.pid)
            .find(|file| {
                let (curve, span) = (&clocks[file.clock].tick_to_boot, file.span());
                curve.at(span.0) <= last && first <= curve.at(span.1)
            });
        if let Some((key, offset_ns)) = twin.map(|twin| (twin.process_key, clocks[twin.clock].offset_ns)) {
            (files[index].process_key, files[index].clock) = (key, clocks.len());
            clocks.push(Clock { offset_ns, ..Clock::default() });
        }
    }
    (clocks, earliest)
}

/// Sorts the files by rank, host, start and pid, and gives each its process.
fn group_processes(files: &mut [File], clocks: &[Clock]) -> Vec<Process> {
    for file in files.iter_mut() {
        let (first, last) = file.span();
        (file.about.first_ns, file.about.last_ns) =
            (clocks[file.clock].ns(first), clocks[file.clock].ns(last));
    }
    fn key(file: &File) -> impl Ord {
        (file.is_imported(), file.about.rank, &file.about.host, file.about.first_ns, file.about.pid)
    }
    files.order_by(|a, b| key(a).cmp(&key(b)));
    let (mut processes, mut by_key) = (Vec::<Process>::new(), HashMap::new());
    for file in files {
        file.process = *by_key.entry((file.process_key, file.about.pid)).or_insert(processes.len());
        let Some(process) = processes.get_mut(file.process) else {
            processes.push(file.about.clone());
            continue;
        };
        process.first_ns = process.first_ns.min(file.about.first_ns);
        process.last_ns = process.last_ns.max(file.about.last_ns);
        process.was_paused |= file.about.was_paused;
        process.was_filtered |= file.about.was_filtered;
        process.files.push(file.path.clone());
        if process.ending == Ending::CutShort && !file.is_imported() {
            process.ending = file.about.ending;
        }
    }
    processes
}
