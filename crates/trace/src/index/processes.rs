//! Which files are one process, and how it ended.

use super::file::IndexedFile;
use crate::clock::HostClock;
use crate::maps::{NumberMap, index_of_numbers};
use crate::model::{Ending, Process};
use crate::runs::RecordedRun;
use crate::sort::sort_by;

/// Sorts the files by rank, host, start and pid, with imports last, and gives each the index of its process.
pub(super) fn group(files: &mut [IndexedFile], clocks: &[HostClock]) -> Vec<Process> {
    for file in &mut *files {
        let ticks = file.ticks();
        file.about.first_ns = clocks[file.clock].ns(*ticks.start());
        file.about.last_ns = clocks[file.clock].ns(*ticks.end());
    }
    fn key(about: &Process) -> impl Ord {
        (about.imported, about.rank, &about.host, about.first_ns, about.pid)
    }
    sort_by(files, |a, b| key(&a.about).cmp(&key(&b.about)));

    let mut processes: Vec<Process> = Vec::new();
    let mut indices = NumberMap::default();
    for file in files {
        file.process =
            index_of_numbers(&mut indices, [file.process_key, file.about.pid.into()], processes.len());
        if file.process == processes.len() {
            processes.push(file.about.clone());
        }
        let process = &mut processes[file.process];
        process.first_ns = process.first_ns.min(file.about.first_ns);
        process.last_ns = process.last_ns.max(file.about.last_ns);
        process.was_paused |= file.about.was_paused;
        process.has_stopped |= file.about.has_stopped;
        process.has_wrapped |= file.has_wrapped;
        process.was_filtered |= file.about.was_filtered;
        process.files.push(file.path.clone());
        if matches!(process.ending, Ending::CutShort | Ending::Unknown { .. }) && !file.about.imported {
            process.ending = file.about.ending;
        }
    }
    processes
}

/// A process on another host is known to be gone if `rangemark record` was running there at its last record, and has
/// ended since.
pub(super) fn settle_endings(processes: &mut [Process], runs: &[RecordedRun], boot_moment_ns: Option<u64>) {
    for process in processes {
        if !matches!(process.ending, Ending::Unknown { .. }) {
            continue;
        }
        let last_unix_ns = boot_moment_ns.unwrap_or(0).saturating_add(process.last_ns);
        for run in runs {
            let Some(duration_ns) = run.duration_ns else { continue };
            let is_its_run = run.host == process.host && (run.rank.is_none() || run.rank == process.rank);
            if is_its_run
                && run.started_unix_ns <= last_unix_ns
                && last_unix_ns - run.started_unix_ns <= duration_ns
            {
                process.ending = Ending::CutShort;
            }
        }
    }
}
