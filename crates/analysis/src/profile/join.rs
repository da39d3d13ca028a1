//! Finding the range that each sample fell in.
//!
//! A thread's ranges come as they end, so an inner one comes before those around it. Each takes the samples within it that
//! none has taken yet. Those that are left in the end were outside any range.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use rangemark_format::samples::ThreadActivity;
use rangemark_trace::chunks::ExportInput;
use rangemark_trace::stats::{RowLabels, Statistics, ancestor_kind};
use rangemark_trace::{Event, NameId, Sink, ThreadId, Trace};
use rustc_hash::FxHashMap;

use super::file::ThreadSample;
use super::samples::Samples;
use super::stacks::StackId;

/// What stands in place of a range for the samples that were in none.
pub const OUTSIDE_ANY_RANGE: &str = "(outside any range)";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SampleKind {
    pub thread: ThreadId,
    pub stack: StackId,
    pub activity: ThreadActivity,
}

pub(super) type SampleCounts = BTreeMap<SampleKind, u64>;
type ByPath = BTreeMap<Vec<NameId>, SampleCounts>;

/// The selected samples, by the names of the ranges that were open, outermost first.
pub struct Profile<'a> {
    pub samples: &'a Samples,
    pub(super) by_path: ByPath,
    /// Whether each range has all its samples, so that time without any needs an explanation.
    pub(super) is_whole: bool,
}

impl<'a> Profile<'a> {
    pub fn read(input: ExportInput<'_>, samples: &'a Samples) -> io::Result<Self> {
        let mut by_path = ByPath::new();
        let mut left: Vec<Option<Vec<ThreadSample>>> = vec![None; input.trace.threads.len()];
        let new_sink = || JoinSink {
            input,
            samples,
            threads: input.trace.threads.iter().map(|_| None).collect(),
            by_path: ByPath::new(),
        };
        input.read(new_sink, |sink| {
            for (path, mut counts) in sink.by_path {
                by_path.entry(path).or_default().append(&mut counts);
            }
            for (index, thread) in sink.threads.into_iter().enumerate() {
                if let Some(mut thread) = thread {
                    thread.passed.append(&mut thread.ahead);
                    left[index] = Some(thread.passed);
                }
            }
            Ok(())
        })?;
        for (index, left) in left.into_iter().enumerate() {
            let thread = ThreadId(index as u32);
            let left =
                left.unwrap_or_else(|| samples.selected(thread, input.trace, input.selection).collect());
            if !left.is_empty() {
                add(by_path.entry(Vec::new()).or_default(), thread, &left);
            }
        }
        let has_window = input.selection.from_ns.is_some() || input.selection.to_ns.is_some();
        Ok(Self { samples, by_path, is_whole: samples.are_whole() && !has_window })
    }

    /// Each path of ranges that has samples. The empty one is for those outside any range.
    pub fn paths(&self) -> impl Iterator<Item = &[NameId]> {
        self.by_path.keys().map(Vec::as_slice)
    }
}

/// Gives a function from a group and a path of ranges to the index of their row, if they have one.
pub fn rows_of_paths<'a>(
    statistics: &Statistics,
    trace: &'a Trace,
    labels: &'a RowLabels,
) -> impl Fn(u32, &[NameId]) -> Option<usize> + use<'a> {
    let rows: FxHashMap<_, _> = statistics
        .rows
        .iter()
        .enumerate()
        .map(|(index, row)| ((row.group, row.parent, row.label, row.kind), index))
        .collect();
    let is_tree = statistics.is_tree;
    move |group, path| {
        let mut row = None;
        for &name in if is_tree { path } else { &path[path.len().saturating_sub(1)..] } {
            row = Some(*rows.get(&(group, row, labels.of(name), ancestor_kind(trace, name)))?);
        }
        row
    }
}

fn add(counts: &mut SampleCounts, thread: ThreadId, samples: &[ThreadSample]) {
    for &ThreadSample { stack, activity, count, .. } in samples {
        *counts.entry(SampleKind { thread, stack, activity }).or_default() += u64::from(count);
    }
}

/// The samples of a thread that no range has taken yet.
struct UntakenSamples {
    /// Those up to the latest end, oldest first.
    passed: Vec<ThreadSample>,
    /// The others, newest first.
    ahead: Vec<ThreadSample>,
    /// The thread's open ranges.
    path: Vec<NameId>,
    /// For each of them that is linked: its index, and the path of its cause.
    linked: Vec<(usize, Arc<[NameId]>)>,
}

struct JoinSink<'a> {
    input: ExportInput<'a>,
    samples: &'a Samples,
    threads: Vec<Option<Box<UntakenSamples>>>,
    by_path: ByPath,
}

impl JoinSink<'_> {
    #[inline(always)]
    fn thread(&mut self, thread: ThreadId) -> &mut UntakenSamples {
        self.threads[thread.0 as usize].get_or_insert_with(|| {
            let mut ahead: Vec<_> =
                self.samples.selected(thread, self.input.trace, self.input.selection).collect();
            ahead.reverse();
            Box::new(UntakenSamples { passed: Vec::new(), ahead, path: Vec::new(), linked: Vec::new() })
        })
    }

    #[inline(never)]
    fn take_samples(&mut self, range: &Event<'_>) {
        let thread = self.thread(range.thread);
        let path = match thread.linked.last() {
            _ if !range.stacked => [&range.details.ancestors, &[range.name][..]].concat(),
            Some((index, of_cause)) => [of_cause, &thread.path[*index..]].concat(),
            None => thread.path.clone(),
        };
        let first = thread.passed.partition_point(|sample| sample.ns < range.start_ns);
        let end = thread.passed.partition_point(|sample| sample.ns <= range.end_ns);
        let taken: Vec<_> = thread.passed.drain(first..end).collect();
        if !taken.is_empty() {
            add(self.by_path.entry(path).or_default(), range.thread, &taken);
        }
    }
}

impl Sink for JoinSink<'_> {
    const NESTED: bool = true;

    #[inline(always)]
    fn begin(&mut self, range: &Event<'_>) {
        let thread = self.thread(range.thread);
        if let Some(cause) = range.linked_to() {
            thread.linked.push((thread.path.len(), Arc::clone(&cause.path)));
        }
        thread.path.push(range.name);
    }

    #[inline(always)]
    fn event(&mut self, event: &Event<'_>) {
        if !event.kind.is_range() {
            return;
        }
        let thread = self.thread(event.thread);
        while let Some(&sample) = thread.ahead.last().filter(|sample| sample.ns <= event.end_ns) {
            thread.passed.push(sample);
            thread.ahead.pop();
        }
        if thread.passed.last().is_some_and(|sample| sample.ns >= event.start_ns) {
            self.take_samples(&{ *event });
        }
        if event.stacked {
            let thread = self.thread(event.thread);
            thread.path.pop();
            if event.linked_to().is_some() {
                thread.linked.pop();
            }
        }
    }
}
