//! Opening files: finding their blocks, and putting them together as processes and threads.

mod blocks;
mod file;
pub mod fold;
mod liveness;
mod names;
mod scan;
mod threads;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

pub(crate) use file::{Block, File, Stream};
pub(crate) use names::{HIDDEN, NAME_LOST};
use rangemark_format::{GUESTS_EXTENSION, header, is_trace_file, tally, u64_at};
pub(crate) use threads::Unit;

use crate::clock::Clock;
use crate::order::{Order, grouped};
use crate::runs::Run;
use crate::{Ending, Error, Naming, Problem, Process, Trace, parallel};

pub(crate) fn open(paths: &[&Path], naming: &Naming) -> Result<Trace, Error> {
    let Listing { paths, runs, tallies } = list(paths)?;
    let names = std::sync::Mutex::new(names::Table::new(naming));
    let opened = parallel::share(paths.len(), Vec::new, |opened, index| {
        opened.push((index, File::open(&paths[index], &names)))
    });
    let mut opened: Vec<_> = opened.into_iter().flatten().collect();
    opened.order_by_key(|(index, _)| *index);
    let (mut files, mut notes) = (Vec::new(), Vec::new());
    for ((_, file), path) in opened.into_iter().zip(&paths) {
        match file {
            Ok(Ok(writers)) => files.extend(writers),
            Ok(Err(why)) => notes.push(format!("{}: skipped, {why}", path.display())),
            // One bad file among a thousand ranks' must not hide the rest.
            Err(Problem::NotATrace) if paths.len() > 1 && is_trace_file(path) => {
                notes.push(format!("{}: skipped, it is not a rangemark trace", path.display()));
            }
            // The launcher removes it as the job ends, if it has nothing in it.
            Err(_) if path.extension().is_some_and(|kind| kind == GUESTS_EXTENSION) && !path.exists() => {}
            Err(problem) => return Err(Error { path: path.clone(), problem }),
        }
    }
    let mut lost_without_file = 0_u64;
    for path in tallies {
        match std::fs::read(&path).ok().and_then(|page| u64_at(&page, tally::EVENTS)) {
            Some(events) => lost_without_file = lost_without_file.saturating_add(events),
            None => notes.push(format!(
                "{}: it is empty: the disk had no room for some process's trace, nor to count what was lost",
                path.display()
            )),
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
    let (names, folded) =
        names.into_inner().unwrap_or_else(std::sync::PoisonError::into_inner).finish(&mut files);
    let mut processes = group_processes(&mut files, &clocks);
    for process in &mut processes {
        if matches!(process.ending, Ending::Unknown { .. })
            && outlived_by_launcher(process, &runs, boot_moment_ns)
        {
            process.ending = Ending::CutShort;
        }
    }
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
        folded,
        lost_without_file,
        skipped_files: notes,
        files,
        clocks,
        units,
    })
}

/// Whether `rangemark record` was running on the process's host at its last record, and has ended since.
fn outlived_by_launcher(process: &Process, runs: &[Run], boot_moment_ns: Option<u64>) -> bool {
    let last_ns = boot_moment_ns.unwrap_or(0).saturating_add(process.last_ns);
    runs.iter()
        .filter(|run| run.host == process.host && (run.rank.is_none() || run.rank == process.rank))
        .any(|run| {
            run.duration_ns.is_some_and(|ns| {
                (run.started_unix_ns..=run.started_unix_ns.saturating_add(ns)).contains(&last_ns)
            })
        })
}

#[derive(Default)]
struct Listing {
    paths: Vec<PathBuf>,
    runs: Vec<Run>,
    tallies: Vec<PathBuf>,
}

/// The files that `paths` stand for. A folder with no trace files stands for the folders directly in it,
/// as `RANGEMARK_OUTPUT=out/%rank%` makes them.
fn list(paths: &[&Path]) -> Result<Listing, Error> {
    let entries = |folder: &Path| {
        let entries =
            std::fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut entries: Vec<_> =
            entries.map_err(|error| Error { path: folder.into(), problem: error.into() })?;
        entries.order();
        Ok(entries)
    };
    let is_trace = |path: &PathBuf| is_trace_file(path) && path.is_file();
    let is_tally = |path: &PathBuf| path.ends_with(tally::FILE_NAME) && path.is_file();
    let mut all = Listing::default();
    for &path in paths {
        if !path.is_dir() {
            all.paths.push(path.into());
            continue;
        }
        let mut found = entries(path)?;
        let mut noted = Run::read_all(path);
        if !found.iter().any(is_trace) {
            let folders: Vec<_> = found.iter().filter(|entry| entry.is_dir()).cloned().collect();
            noted.extend(folders.iter().flat_map(|folder| Run::read_all(folder)));
            found.extend(folders.iter().flat_map(|folder| entries(folder).unwrap_or_default()));
        }
        let (tallies, traces): (Vec<_>, Vec<_>) =
            found.into_iter().filter(|entry| is_trace(entry) || is_tally(entry)).partition(is_tally);
        // A run that recorded nothing is a trace with no events.
        if traces.is_empty() && noted.is_empty() && tallies.is_empty() {
            return Err(Error { path: path.into(), problem: Problem::NoTraceFiles });
        }
        all.paths.extend(traces);
        all.runs.extend(noted);
        all.tallies.extend(tallies);
    }
    let mut seen = std::collections::HashSet::new();
    for files in [&mut all.paths, &mut all.tallies] {
        files.retain(|file| seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())));
    }
    Ok(all)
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
        if matches!(process.ending, Ending::CutShort | Ending::Unknown { .. }) && !file.is_imported() {
            process.ending = file.about.ending;
        }
    }
    processes
}
