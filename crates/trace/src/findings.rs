//! What a reader must be told besides the events: losses, misuse, damage, and what only a later release could read.

use rangemark_format::{Count, CountClass, Source};

use crate::fold;
use crate::model::Ending;
use crate::sink::Selection;
use crate::sort::sort_by;
use crate::stream::Anomalies;
use crate::text::units::inflected;
use crate::trace::Trace;

/// Notes of one sort beyond this many are only counted.
const MAX_SIMILAR_NOTES: usize = 10;

/// What is missing from a trace, or odd about it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Findings {
    /// Events that happened and are not in the trace. Those in damaged blocks cannot be counted.
    pub lost: u64,
    /// Wrong calls by the program.
    pub misuse: u64,
    /// Whether part of a file could not be read.
    pub damaged: bool,
    /// Each counter that this release knows and that is not 0, in order.
    pub counts: Vec<(Count, u64)>,
    /// All of that and more, as sentences. They may hold users' text.
    pub notes: Vec<String>,
}

impl Findings {
    pub(crate) fn new(trace: &Trace, anomalies: &Anomalies, selection: &Selection) -> Self {
        let mut findings = Self::default();
        findings.add_counts(trace, anomalies);
        findings.add_damage(trace, anomalies);
        findings.add_unknown(trace, anomalies);
        findings.add_recorders_notes(trace);
        let reversed = if selection.discard_reversed {
            "event{|s} ended before {it|they} started, and {was|were} left out"
        } else {
            "event{|s} ended before {it|they} started, and had {its|their} times swapped"
        };
        push_counted(&mut findings.notes, anomalies.reversed, reversed);
        let forgotten =
            "event{|s} {has|have} no cause, since too many other links were taken while {its|theirs} waited";
        push_counted(&mut findings.notes, anomalies.forgotten_links, forgotten);
        if trace.has_wrapped() {
            findings.notes.push("the flight recorder kept only the newest events, and what was open".into());
        }
        let first = findings.notes.len();
        for pattern in &trace.folded {
            findings.notes.push(fold::note(pattern));
        }
        findings.shorten_from(first);
        findings.add_endings(trace, anomalies);
        findings
    }

    fn add_counts(&mut self, trace: &Trace, anomalies: &Anomalies) {
        let mut totals = [0; Count::SLOTS];
        totals[Count::LostDeviceTime as usize] = anomalies.never_completed;
        totals[Count::LostNoFile as usize] = trace.lost_without_file;
        for (number, &outside_files) in totals.iter().enumerate() {
            let mut total = outside_files;
            for file in &trace.files {
                total = total.saturating_add(file.counts[number]);
            }
            if total > 0 {
                self.add_count(number, total);
            }
        }
    }

    fn add_count(&mut self, number: usize, total: u64) {
        let class = CountClass::of(number);
        let (prefix, unknown) = match class {
            CountClass::Loss => {
                self.lost = self.lost.saturating_add(total);
                ("", "event{|s} lost for a reason")
            }
            CountClass::Misuse => {
                self.misuse = self.misuse.saturating_add(total);
                ("misuse: ", "wrong call{|s} of a sort")
            }
            CountClass::Other => ("", "case{|s} of something"),
        };
        if let Some(count) = Count::from_number(number as u32) {
            self.counts.push((count, total));
            self.notes.push(format!("{prefix}{}", inflected(total, count.as_str())));
        } else {
            let what = inflected(total, unknown);
            self.notes.push(format!("{prefix}{what} that only a later rangemark knows (counter {number})"));
        }
    }

    fn add_damage(&mut self, trace: &Trace, anomalies: &Anomalies) {
        let first = self.notes.len();
        for note in &trace.skipped_files {
            self.notes.push(note.clone());
        }
        let mut damaged_blocks = vec![0_u64; trace.files.len()];
        for &file in &anomalies.damaged_blocks {
            damaged_blocks[file] += 1;
        }
        for (index, file) in trace.files.iter().enumerate() {
            let mut parts = Vec::new();
            let blocks = file.damage.missing_blocks.saturating_add(damaged_blocks[index]);
            push_counted(&mut parts, blocks, "block{|s} of events skipped");
            push_counted(&mut parts, file.damage.unreadable_bytes, "unreadable byte{|s} skipped");
            push_counted(&mut parts, file.damage.cut_bytes, "byte{|s} cut from its end");
            if !parts.is_empty() {
                self.notes.push(format!("{}: damaged: {}", file.path.display(), parts.join(", ")));
            }
        }
        if anomalies.nameless > 0 {
            let events = inflected(
                anomalies.nameless,
                "event{|s} lost {its name|their names}, and show{s|} as (name lost)",
            );
            self.notes.push(format!("damaged: {events}"));
        }
        self.damaged = self.notes.len() > first;
        self.shorten_from(first);
    }

    /// What a later release has added to the format.
    fn add_unknown(&mut self, trace: &Trace, anomalies: &Anomalies) {
        let mut blocks = 0;
        for file in &trace.files {
            blocks += file.unknown_blocks;
        }
        let mut parts = Vec::new();
        push_counted(&mut parts, anomalies.unknown_kinds, "event{|s}");
        push_counted(&mut parts, anomalies.unknown_records, "record{|s}");
        push_counted(&mut parts, anomalies.unknown_arguments, "argument{|s}");
        push_counted(&mut parts, blocks, "block{|s}");
        if !parts.is_empty() {
            self.notes.push(format!(
                "left out, since only a later rangemark knows their kind: {}",
                parts.join(", ")
            ));
        }
        if trace.names.iter().any(|name| name.source == Source::Unknown) {
            self.notes.push(
                "some events are from a source that only a later rangemark knows, shown as `unknown`".into(),
            );
        }
    }

    /// A thousand ranks that say the same make one note.
    fn add_recorders_notes(&mut self, trace: &Trace) {
        let mut notes: Vec<(&str, usize)> = Vec::new();
        for file in &trace.files {
            for note in &file.notes {
                notes.push((note, file.process));
            }
        }
        sort_by(&mut notes, Ord::cmp);
        let first = self.notes.len();
        let mut processes = 0;
        for (index, &(text, process)) in notes.iter().enumerate() {
            let next = notes.get(index + 1);
            if next == Some(&(text, process)) {
                continue;
            }
            processes += 1;
            if next.is_some_and(|&(next_text, _)| next_text == text) {
                continue;
            }
            self.notes.push(match processes {
                _ if trace.processes.len() == 1 => text.into(),
                1 => format!("process {}: {text}", trace.processes[process].pid),
                _ => format!("{processes} processes: {text}"),
            });
            processes = 0;
        }
        self.shorten_from(first);
    }

    fn add_endings(&mut self, trace: &Trace, anomalies: &Anomalies) {
        let mut was_left_open = vec![false; trace.processes.len()];
        for &process in &anomalies.left_open {
            was_left_open[process] = true;
        }
        let mut cut_short = Vec::new();
        let mut running = Vec::new();
        let mut unknown = Vec::new();
        for (index, process) in trace.processes.iter().enumerate() {
            match process.ending {
                // A process that skipped its exit handlers between two pieces of work has lost nothing, and that is
                // how the workers of `multiprocessing` end.
                Ending::CutShort if was_left_open[index] => cut_short.push(process.pid),
                Ending::Running => running.push(process.pid),
                Ending::Unknown { is_recent } if is_recent || was_left_open[index] => {
                    unknown.push(process.pid)
                }
                _ => {}
            }
        }
        let what =
            "cut short (a kill, a crash, _exit or exec) with work unfinished; `rangemark stacks` shows it";
        self.add_ending(&cut_short, "was", "were", what);
        self.add_ending(&running, "is", "are", "still running");
        let what =
            "either still running or cut short: only a reader on the same host can tell, by a file lock";
        self.add_ending(&unknown, "is", "are", what);
    }

    fn add_ending(&mut self, pids: &[u32], singular: &str, plural: &str, what: &str) {
        match pids {
            [] => {}
            [pid] => self.notes.push(format!("process {pid} {singular} {what}")),
            _ => self.notes.push(format!("{} processes {plural} {what}", pids.len())),
        }
    }

    /// Replaces the tail of the notes from `first` on, if they are many, by their number.
    fn shorten_from(&mut self, first: usize) {
        let more = (self.notes.len() - first).saturating_sub(MAX_SIMILAR_NOTES);
        if more > 1 {
            self.notes.truncate(first + MAX_SIMILAR_NOTES);
            self.notes.push(format!("and {more} more notes like these"));
        }
    }
}

/// Adds the number and the words, unless the number is 0.
fn push_counted(texts: &mut Vec<String>, number: u64, words: &str) {
    if number > 0 {
        texts.push(inflected(number, words));
    }
}
