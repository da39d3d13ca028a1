//! The functions of each row, for people.
//!
//! A row has an entry for each function that ran in it, and for each stack at which it waited. The lines below an entry
//! lead to code that its owner can change: what was inlined into a function of theirs, or who called a standard library or
//! the kernel. A waiting stack is shown without the inner workings of each library.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use rangemark_format::samples::{About, ThreadActivity};
use rangemark_trace::stats::{Row, Statistics};
use rangemark_trace::text::{Highlight, Style, Table, TextColumn, printable, shorten, units};

use super::functions::{FunctionReport, RowSamples, Tally, commonest, innermost_called};
use super::join::OUTSIDE_ANY_RANGE;
use super::stacks::{Frame, FunctionId};

const MIN_THREAD_LINES: usize = 10;
const MAX_DETAILS: usize = 3;
const MAX_WAIT_FRAMES: usize = 6;
/// Entries with less of their row's samples than this are summed up, and so are details.
const MIN_ENTRY_SHARE: f64 = 0.01;
const MIN_DETAIL_SHARE: f64 = 0.03;

/// Samples that have something in common, and the places that they were at.
#[derive(Default)]
struct Counted<'a> {
    count: u64,
    places: BTreeMap<&'a Frame, u64>,
}

impl<'a> Counted<'a> {
    fn add(&mut self, place: &'a Frame, count: u64) {
        self.count += count;
        *self.places.entry(place).or_default() += count;
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum EntryKey<'a> {
    Running(FunctionId),
    /// Innermost first.
    Waiting(Vec<&'a Frame>),
}

#[derive(Default)]
struct Entry<'a> {
    samples: Counted<'a>,
    /// By the text of their lines.
    details: BTreeMap<String, Counted<'a>>,
}

/// The columns of one row's table.
#[derive(Default)]
struct Lines(Vec<[String; 4]>);

impl<'a> FunctionReport<'a> {
    /// Writes the threads and then the rows, each with at most `top` functions that ran and as many stacks that waited.
    pub fn write_text(
        &self,
        statistics: &Statistics,
        top: usize,
        style: Style,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        if !self.threads.is_empty() {
            writeln!(out)?;
            self.write_threads(top.max(MIN_THREAD_LINES), style, out)?;
        }
        let mut sections: Vec<_> = self
            .rows
            .iter()
            .map(|(&index, samples)| (Some(&statistics.rows[index]), statistics.rows[index].group, samples))
            .collect();
        sections.extend(self.outside.iter().map(|(&group, samples)| (None, group, samples)));
        sections.sort_by_key(|&(_, group, _)| group);
        for (row, group, samples) in sections {
            let mut title = row.map_or(OUTSIDE_ANY_RANGE.into(), |row| path(row, statistics));
            if statistics.grouping.is_split {
                title = format!("{title} in {}", statistics.grouping.titles[group as usize]);
            }
            let title = style.paint(Highlight::Green, &shorten(&printable(&title), style.width));
            writeln!(out, "\n{title}: {}", facts(row, samples, &self.samples.runs[samples.run]))?;
            if !samples.stacks.is_empty() {
                self.table(samples, top).write(style, out)?;
            }
        }
        Ok(())
    }

    /// If there are too many, those of one program that have one name share a line.
    fn write_threads(&self, top: usize, style: Style, out: &mut dyn Write) -> io::Result<()> {
        let mut lines = BTreeMap::<_, (u64, Tally)>::new();
        for thread in &self.threads {
            let tid = (self.threads.len() <= top).then_some(thread.tid);
            let (threads, tally) = lines.entry((&thread.program, &thread.name, tid)).or_default();
            *threads += 1;
            tally.running += thread.tally.running;
            tally.waiting += thread.tally.waiting;
        }
        let mut lines: Vec<_> = lines.into_iter().collect();
        lines.sort_by_key(|(_, (_, tally))| Reverse((tally.running, tally.waiting)));
        let hidden: u64 = lines.drain(top.min(lines.len())..).map(|(_, (threads, _))| threads).sum();
        let tallies = || lines.iter().map(|(_, (_, tally))| tally);
        let mut table = Table::default();
        table.text(
            "thread",
            lines.iter().map(|((_, name, tid), (threads, _))| match tid {
                Some(tid) => format!("{tid} {name}"),
                None => format!("{name} ({})", units::counted(*threads, "thread")),
            }),
        );
        table.add_if_varied(TextColumn::left("program").with(lines.iter().map(|((program, ..), _)| program)));
        table.figures("samples", tallies().map(|tally| units::count(tally.all())));
        table.figures("running", tallies().map(|tally| percent(tally.running, tally.all())));
        table.figures("waiting", tallies().map(|tally| percent(tally.waiting, tally.all())));
        table.write(style, out)?;
        if hidden > 0 {
            writeln!(out, "and {} that ran less", units::counted(hidden, "thread"))?;
        }
        Ok(())
    }

    fn entries(&self, row: &RowSamples) -> Vec<(EntryKey<'a>, Entry<'a>)> {
        let mut entries = BTreeMap::<_, Entry<'_>>::new();
        for (&(stack, activity), &count) in &row.stacks {
            if activity == ThreadActivity::Waiting {
                let frames = self.samples.tree.frames_after_start(stack, activity);
                entries.entry(EntryKey::Waiting(self.outline(&frames))).or_default().samples.count += count;
                continue;
            }
            let frames = self.samples.tree.frames(stack, activity);
            let called = innermost_called(&frames);
            let entry = entries.entry(EntryKey::Running(frames[called].function)).or_default();
            entry.samples.add(frames[called], count);
            if let Some((text, place)) = self.detail(&frames, called, activity) {
                entry.details.entry(text).or_default().add(place, count);
            }
        }
        let mut entries: Vec<_> = entries.into_iter().collect();
        entries.sort_by_key(|(_, entry)| Reverse(entry.samples.count));
        entries
    }

    /// The innermost frame that is the program's own, unless that is the one that was running.
    fn detail(
        &self,
        frames: &[&'a Frame],
        called: usize,
        activity: ThreadActivity,
    ) -> Option<(String, &'a Frame)> {
        let name = |index: usize| &self.function(frames[index].function).name;
        let own = frames.iter().rposition(|frame| !frame.is_system).filter(|&own| own != called)?;
        let text = if own > called {
            format!("inlined {}", name(own))
        } else if activity == ThreadActivity::InKernel && own + 1 < called {
            format!("in {}, from {}", name(own + 1), name(own))
        } else {
            format!("from {}", name(own))
        };
        Some((text, frames[own]))
    }

    /// What tells a waiting stack to a reader, innermost first: the call into the system, and from there outwards the first
    /// and last frame of each crate or library.
    fn outline(&self, frames: &[&'a Frame]) -> Vec<&'a Frame> {
        let Some(innermost_own) = frames.iter().rposition(|frame| !frame.is_system) else {
            let is_shown = |&(index, frame): &(usize, &&Frame)| index == 0 || !frame.is_inlined;
            return frames
                .iter()
                .enumerate()
                .rev()
                .filter(is_shown)
                .map(|(_, &frame)| frame)
                .take(MAX_WAIT_FRAMES)
                .collect();
        };
        let own: Vec<_> = frames.iter().rev().copied().filter(|frame| !frame.is_system).collect();
        // Rust's `core` and `alloc` cannot block. They only pass a call on, as an iterator does.
        let may_block = |frame: &&Frame| {
            let is_in = |library: &str| {
                frame.file.contains(&format!("/library/{library}/"))
                    || self.function(frame.function).namespace() == Some(library)
            };
            !is_in("core") && !is_in("alloc")
        };
        let mut outline = Vec::from_iter(frames[innermost_own + 1..].iter().copied().find(may_block));
        for of_origin in own.chunk_by(|a, b| self.origin(a) == self.origin(b)) {
            outline.push(of_origin[0]);
            outline.extend(of_origin[1..].last());
        }
        outline.truncate(MAX_WAIT_FRAMES);
        outline
    }

    /// The crate, namespace or library that a frame is part of.
    fn origin(&self, frame: &'a Frame) -> &'a str {
        let function = self.function(frame.function);
        let package = frame.file.rsplit_once("/src/").map(|(package, _)| package);
        package.or(function.namespace()).unwrap_or(&function.library)
    }

    fn table(&self, row: &RowSamples, top: usize) -> Table {
        let all = row.tally.all();
        let entries = self.entries(row);
        let has_share = |count: u64, share: f64| count as f64 >= share * all as f64;
        // However much idle threads wait, what ran must not be crowded out.
        let is_large = |key: &EntryKey<'_>, count: u64| match key {
            EntryKey::Running(_) => {
                count as f64 >= MIN_ENTRY_SHARE * row.tally.running as f64 && count * 1000 >= all
            }
            EntryKey::Waiting(_) => has_share(count, MIN_ENTRY_SHARE),
        };
        let mut lines = Lines::default();
        let (mut shown, mut others) = ([0; 2], [0; 2]);
        for (key, Entry { samples, details }) in &entries {
            let column = usize::from(matches!(key, EntryKey::Waiting(_)));
            if shown[column] >= top || !is_large(key, samples.count) {
                others[column] += samples.count;
                continue;
            }
            shown[column] += 1;
            let share = percent(samples.count, all);
            match key {
                EntryKey::Running(function) => {
                    lines.add(
                        [&share, ""],
                        &self.function(*function).name,
                        self.place(commonest(&samples.places)),
                    );
                    let mut details: Vec<_> = details.iter().collect();
                    details.sort_by_key(|(_, detail)| Reverse(detail.count));
                    details.retain(|(_, detail)| {
                        has_share(detail.count, MIN_DETAIL_SHARE) || 2 * detail.count > samples.count
                    });
                    for (text, detail) in details.iter().take(MAX_DETAILS) {
                        let text = format!("  {} {text}", percent(detail.count, all));
                        lines.add(["", ""], &text, self.place(commonest(&detail.places)));
                    }
                }
                EntryKey::Waiting(outline) => {
                    for (index, &frame) in outline.iter().enumerate() {
                        let (share, lead) = if index == 0 { (share.as_str(), "") } else { ("", "  from ") };
                        lines.add(
                            ["", share],
                            &format!("{lead}{}", self.function(frame.function).name),
                            self.place(Some(frame)),
                        );
                    }
                }
            }
        }
        if others != [0; 2] {
            lines.add(
                others.map(|count| percent(count, all)).each_ref().map(String::as_str),
                "(others)",
                String::new(),
            );
        }
        lines.into_table()
    }

    /// The end of its file's path and the line, or else its library.
    fn place(&self, frame: Option<&Frame>) -> String {
        let Some(frame) = frame else { return String::new() };
        if frame.file.is_empty() {
            return self.function(frame.function).library.to_string();
        }
        let start = frame.file.rmatch_indices('/').nth(1).map_or(0, |(slash, _)| slash + 1);
        if frame.line == 0 {
            frame.file[start..].into()
        } else {
            format!("{}:{}", &frame.file[start..], frame.line)
        }
    }
}

impl Lines {
    fn add(&mut self, [running, waiting]: [&str; 2], function: &str, place: String) {
        self.0.push([running.into(), waiting.into(), function.into(), place]);
    }

    fn into_table(self) -> Table {
        let column = |index: usize| self.0.iter().map(move |line| line[index].clone());
        let mut table = Table::default();
        if column(0).any(|share| !share.is_empty()) {
            table.figures("running", column(0));
        }
        table.figures("waiting", column(1));
        table.text("function", column(2)).text("where", column(3));
        table
    }
}

fn percent(count: u64, all: u64) -> String {
    if count == 0 { String::new() } else { format!("{:.1}%", 100.0 * count as f64 / all as f64) }
}

/// In a tree, with the names above it.
fn path(row: &Row, statistics: &Statistics) -> String {
    let rows = std::iter::successors(Some(row), |row| Some(&statistics.rows[row.parent?]));
    let mut names: Vec<_> = rows.map(|row| &*row.name).collect();
    names.reverse();
    names.join(" > ")
}

/// What the samples stand for, and any large part of the self time that they cannot show.
fn facts(row: Option<&Row>, samples: &RowSamples, run: &About) -> String {
    let period_ns = run.period_ns as f64;
    let count = units::counted(samples.tally.all(), "sample");
    let Some(totals) = row.map(|row| &row.totals).filter(|totals| totals.unfinished == 0) else {
        return format!("{count}, or about {}", units::duration(samples.tally.all() as f64 * period_ns));
    };
    let mut facts = format!("{count} in {} of self time", units::time(totals.self_ns));
    if !totals.has_cpu_time() {
        return facts;
    }
    let cpu_ns = totals.self_usage.cpu_ns;
    facts += &format!(", {} of it on the CPU", units::time(cpu_ns));
    let parts = [
        (!run.has_kernel, cpu_ns, samples.tally.running, "in the kernel"),
        (true, totals.self_ns.saturating_sub(cpu_ns), samples.tally.waiting, "waiting for a core"),
    ];
    for (is_unseen, measured_ns, sampled, what) in parts {
        let missing_ns = measured_ns as f64 - sampled as f64 * period_ns;
        let chance_ns = 3.0 * (measured_ns as f64 * period_ns).sqrt();
        if is_unseen && run.has_running_stacks && missing_ns > chance_ns.max(0.1 * totals.self_ns as f64) {
            facts += &format!(
                "\nabout {} has no samples, and was probably spent {what}",
                units::duration(missing_ns)
            );
        }
    }
    facts
}
