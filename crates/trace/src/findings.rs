//! What a reader must be told besides the events: losses, misuse and damage.

use crate::order::{Order, grouped};
use crate::stream::Tally;
use crate::text::units::inflected;
use crate::{Count, Ending, Process, Selection, Trace, fold};

/// Notes of one sort beyond this many are only counted.
const MAX_ALIKE: usize = 10;

/// What is missing from a trace, or odd about it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Findings {
    /// Events that happened and are not in the trace. Those in damaged blocks cannot be counted.
    pub lost: u64,
    /// Wrong calls by the program.
    pub misuse: u64,
    /// Whether part of a file could not be read.
    pub damaged: bool,
    /// Each counter that is not 0, in order.
    pub counts: Vec<(Count, u64)>,
    /// All of that and more, as sentences. They may hold users' text.
    pub notes: Vec<String>,
}

impl Findings {
    pub(crate) fn new(trace: &Trace, tally: &Tally, selection: &Selection) -> Self {
        let outside_files =
            [(Count::LostDeviceTime, tally.never_completed), (Count::LostNoFile, trace.lost_without_file)];
        let in_files = trace.files.iter().flat_map(|file| file.counts.iter().copied());
        let all = in_files.chain(outside_files).filter(|count| count.1 > 0);
        let total = |same: &Vec<(Count, u64)>| {
            (same[0].0, same.iter().fold(0u64, |sum, count| sum.saturating_add(count.1)))
        };
        let counts: Vec<_> = grouped(all.collect(), |count| count.0).iter().map(total).collect();
        let sum = |is: fn(Count) -> bool| {
            counts.iter().filter(|count| is(count.0)).fold(0u64, |sum, count| sum.saturating_add(count.1))
        };
        let (lost, misuse) = (sum(Count::is_loss), sum(Count::is_misuse));
        let describe = |&(count, number): &(Count, u64)| {
            format!(
                "{}{}",
                if count.is_misuse() { "misuse: " } else { "" },
                inflected(number, count.as_str())
            )
        };
        let mut notes: Vec<_> = counts.iter().map(describe).collect();
        let damage = damage(trace, tally);
        let damaged = !damage.is_empty();
        notes.extend(shortened(damage));
        notes.extend(shortened(recorded_notes(trace)));
        if tally.reversed > 0 {
            let fate = if selection.discard_reversed {
                "{was|were} left out"
            } else {
                "had {its|their} times swapped"
            };
            notes.push(inflected(
                tally.reversed,
                &("event{|s} ended before {it|they} started, and ".to_owned() + fate),
            ));
        }
        if trace.files.iter().any(|file| file.wrapped) {
            notes.push("the flight recorder kept only the newest events, and what was open".into());
        }
        notes.extend(shortened(trace.folded.iter().map(|pattern| fold::note(pattern)).collect()));
        // A process that skipped its exit handlers between two pieces of work has lost nothing, and that is how
        // the workers of `multiprocessing` end.
        let interrupted = tally.left_open.iter().map(|&index| &trace.processes[index]);
        notes.extend(ended_so(
            interrupted.filter(|process| process.ending == Ending::CutShort),
            ["was", "were"],
            "cut short (a kill, a crash, _exit or exec) with work unfinished; `rangemark stacks` shows it",
        ));
        let running = trace.processes.iter().filter(|process| process.ending == Ending::Running);
        notes.extend(ended_so(running, ["is", "are"], "still running"));
        let unknown = trace.processes.iter().enumerate().filter(|(index, process)| match process.ending {
            Ending::Unknown { is_recent } => is_recent || tally.left_open.contains(index),
            _ => false,
        });
        notes.extend(ended_so(
            unknown.map(|(_, process)| process),
            ["is", "are"],
            "either still running or cut short: only a reader on the same host can tell, by a file lock",
        ));
        Self { lost, misuse, damaged, counts, notes }
    }
}

fn ended_so<'a>(
    mut processes: impl Iterator<Item = &'a Process>,
    [one, many]: [&str; 2],
    what: &str,
) -> Option<String> {
    let pid = processes.next()?.pid;
    Some(match processes.count() {
        0 => format!("process {pid} {one} {what}"),
        others => format!("{} processes {many} {what}", others + 1),
    })
}

fn damage(trace: &Trace, tally: &Tally) -> Vec<String> {
    let mut notes = trace.skipped_files.clone();
    for (index, file) in trace.files.iter().enumerate() {
        let blocks =
            file.missing_blocks.saturating_add(tally.damaged_blocks.get(&index).copied().unwrap_or(0));
        let parts = [
            (blocks, "block{|s} of events skipped"),
            (file.garbage, "unreadable byte{|s} skipped"),
            (file.cut, "byte{|s} cut from its end"),
        ];
        let parts: Vec<_> =
            parts.iter().filter(|part| part.0 > 0).map(|&(number, what)| inflected(number, what)).collect();
        if !parts.is_empty() {
            notes.push(format!("{}: damaged: {}", file.path.display(), parts.join(", ")));
        }
    }
    if tally.nameless > 0 {
        let events =
            inflected(tally.nameless, "event{|s} lost {its name|their names}, and show{s|} as (name lost)");
        notes.push(format!("damaged: {events}"));
    }
    notes
}

/// The recorders' own notes. A thousand ranks that say the same make one.
fn recorded_notes(trace: &Trace) -> Vec<String> {
    let mut notes = Vec::new();
    for file in &trace.files {
        notes.extend(file.notes.iter().map(|note| (note.as_str(), (file.process, file.about.pid))));
    }
    let attributed = |same: &Vec<(&str, (usize, u32))>| {
        let note = same[0].0;
        let mut pids: Vec<_> = same.iter().map(|entry| entry.1).collect();
        pids.order();
        pids.dedup();
        match pids[..] {
            _ if trace.processes.len() == 1 => note.to_owned(),
            [(_, pid)] => format!("process {pid}: {note}"),
            _ => format!("{} processes: {note}", pids.len()),
        }
    };
    grouped(notes, |entry| entry.0).iter().map(attributed).collect()
}

fn shortened(mut notes: Vec<String>) -> Vec<String> {
    if notes.len() > MAX_ALIKE + 1 {
        let more = notes.len() - MAX_ALIKE;
        notes.truncate(MAX_ALIKE);
        notes.push(format!("and {more} more notes like these"));
    }
    notes
}
