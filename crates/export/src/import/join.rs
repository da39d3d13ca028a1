//! Finding the call that launched each kernel and copy.
//!
//! This is a merge join. Calls and device work are both sorted by run and correlation id, and read side by side.
//! Each piece of work takes the position of its call, and is sorted again by that. Then both are in the order of
//! the trace: by process, thread and time.

use std::io;
use std::path::Path;

use rangemark_analysis::sorter::{ExternalSorter, SortedRows};

use super::names::NameLookup;
use super::repeats::Repeats;
use super::rows::{CallExtent, CallRow, LatestFirst, RowPosition, UnplacedWorkRow, WorkRow};
use super::runs::ProfilerRun;
use super::spool::TextSpool;
use super::store::{RowStore, RunProcess};

/// All that is kept, in the order of the trace.
pub struct JoinedRows {
    pub runs: Vec<ProfilerRun>,
    pub processes: Vec<RunProcess>,
    pub names: NameLookup,
    pub texts_with_fields: TextSpool,
    pub calls: SortedRows<CallRow>,
    pub work: SortedRows<WorkRow>,
}

impl JoinedRows {
    /// That of the next call or piece of work, whichever is first.
    pub fn next_position(&self) -> Option<RowPosition> {
        match (self.calls.peek(), self.work.peek()) {
            (Some(call), Some(work)) => Some(call.position.min(work.position)),
            (Some(call), None) => Some(call.position),
            (None, Some(work)) => Some(work.position),
            (None, None) => None,
        }
    }
}

pub fn join(mut store: RowStore, scratch: &Path) -> io::Result<JoinedRows> {
    let work = place_work(&mut store, scratch)?;
    let calls = kept_calls(store.calls.finish()?, &store.repeats, scratch)?;
    Ok(JoinedRows {
        runs: store.runs,
        processes: store.processes.list,
        names: store.names.finish(),
        texts_with_fields: store.texts_with_fields,
        calls,
        work,
    })
}

fn place_work(store: &mut RowStore, scratch: &Path) -> io::Result<SortedRows<WorkRow>> {
    let mut unplaced = store.work.finish()?;
    let mut launchers = store.launchers.finish()?;
    let mut placed = ExternalSorter::new(scratch);
    // The calls with one key. Several processes in one file may each use an id.
    let mut candidates = Vec::new();
    let mut key_of_candidates = None;
    while let Some(row) = unplaced.next_row()? {
        if store.repeats.is_dropped(row.part) {
            continue;
        }
        if key_of_candidates != Some(row.key) {
            key_of_candidates = Some(row.key);
            candidates.clear();
            while let Some(launcher) = launchers.next_if(|launcher| launcher.key <= row.key)? {
                if launcher.key == row.key {
                    candidates.push(launcher.call);
                }
            }
        }
        let position = match launching_call(&candidates, &row) {
            Some(call) => RowPosition { call, correlation: row.key.correlation },
            None => position_without_call(store, &row),
        };
        placed.push(WorkRow { position, work: row.work })?;
    }
    placed.finish()
}

/// The latest call that is on the work's thread, if that is known, and that began before the work ended.
fn launching_call(candidates: &[CallExtent], row: &UnplacedWorkRow) -> Option<CallExtent> {
    let end_ns = row.work.end_ns.max(row.work.start_ns);
    let fits = |call: &CallExtent| (row.tid == 0 || call.thread.tid == row.tid) && call.start_ns <= end_ns;
    candidates.iter().copied().filter(fits).max_by_key(|call| call.start_ns)
}

/// Such work goes before every call, so as not to seem the work of whichever was open when it ran.
fn position_without_call(store: &mut RowStore, row: &UnplacedWorkRow) -> RowPosition {
    let run_index = row.key.run as usize;
    let run = &store.runs[run_index];
    let thread = store.processes.thread_key(run_index, run.guess_pid(row.tid), row.tid);
    let first_call_ns = run.threads.first_call_ns.unwrap_or(u64::MAX);
    let start_ns = first_call_ns.min(row.work.start_ns).min(row.work.end_ns);
    RowPosition { call: CallExtent { thread, start_ns, end: LatestFirst::new(u64::MAX) }, correlation: 0 }
}

fn kept_calls(
    mut calls: SortedRows<CallRow>,
    repeats: &Repeats,
    scratch: &Path,
) -> io::Result<SortedRows<CallRow>> {
    if !repeats.has_dropped() {
        return Ok(calls);
    }
    let mut kept = ExternalSorter::new(scratch);
    while let Some(call) = calls.next_row()? {
        if !repeats.is_dropped(call.part) {
            kept.push(call)?;
        }
    }
    kept.finish()
}
