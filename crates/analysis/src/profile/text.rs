//! The functions of each row, for people.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use rangemark_format::samples::About;
use rangemark_trace::stats::{Row, Statistics};
use rangemark_trace::text::{Highlight, Style, Table, TextColumn, printable, shorten, units};

use super::entries::{Entry, EntryKey};
use super::functions::{FunctionReport, RowSamples, Tally, commonest};
use super::join::OUTSIDE_ANY_RANGE;
use super::stacks::Frame;

const MIN_THREAD_LINES: usize = 10;
/// The functions that are listed for all the samples together.
const MAX_HOTTEST: usize = 3;
const MAX_DETAILS: usize = 3;
/// Entries with less of their row's samples than this are summed up. Small details are left out.
const MIN_ENTRY_SHARE: f64 = 0.005;
const MIN_DETAIL_SHARE: f64 = 0.03;

/// Some samples under a heading.
struct Section<'a> {
    title: String,
    row: Option<&'a Row>,
    samples: &'a RowSamples,
}

/// The columns of one row's table.
#[derive(Default)]
struct Lines(Vec<[String; 4]>);

impl FunctionReport<'_> {
    /// Writes the threads, the hottest functions of all, and then the rows, each with at most `top` functions that ran and as many stacks that waited.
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
        let running = self.all.part(false);
        if !self.rows.is_empty() && running.tally.all() > 0 {
            let everywhere = Section { title: "(everywhere), running".into(), row: None, samples: &running };
            self.write_section(&everywhere, top.min(MAX_HOTTEST), style, out)?;
        }
        // Idle threads may wait for any multiple of the time that others run, so the two have shares of their own.
        let outside: Vec<_> = self
            .outside
            .iter()
            .flat_map(|(&group, samples)| {
                [(group, "running", samples.part(false)), (group, "waiting", samples.part(true))]
            })
            .collect();
        let mut sections = Vec::new();
        for (&index, samples) in &self.rows {
            let row = &statistics.rows[index];
            sections.push((row.group, Section { title: path(row, statistics), row: Some(row), samples }));
        }
        for (group, activity, samples) in outside.iter().filter(|(.., samples)| samples.tally.all() > 0) {
            sections.push((
                *group,
                Section { title: format!("{OUTSIDE_ANY_RANGE}, {activity}"), row: None, samples },
            ));
        }
        sections.sort_by_key(|&(group, _)| group);
        for (group, mut section) in sections {
            if statistics.grouping.is_split {
                section.title =
                    format!("{} in {}", section.title, statistics.grouping.titles[group as usize]);
            }
            self.write_section(&section, top, style, out)?;
        }
        Ok(())
    }

    fn write_section(
        &self,
        section: &Section<'_>,
        top: usize,
        style: Style,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let Section { title, row, samples } = section;
        let title = style.paint(Highlight::Green, &shorten(&printable(title), style.width));
        let run = &self.samples.runs[samples.run];
        writeln!(out, "\n{title}: {}", facts(*row, samples, run, self.is_whole))?;
        if samples.stacks.is_empty() { Ok(()) } else { self.table(samples, top).write(style, out) }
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

    fn table(&self, row: &RowSamples, top: usize) -> Table {
        let all = row.tally.all();
        let entries = self.entries(row);
        let has_share = |count: u64, share: f64| count as f64 >= share * all as f64;
        let mut lines = Lines::default();
        let (mut shown, mut others) = ([0; 2], [0; 2]);
        for (key, Entry { samples, details }) in &entries {
            let column = usize::from(matches!(key, EntryKey::Waiting(_)));
            if shown[column] >= top || !has_share(samples.count, MIN_ENTRY_SHARE) {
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
fn facts(row: Option<&Row>, samples: &RowSamples, run: &About, is_whole: bool) -> String {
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
        if is_whole && is_unseen && missing_ns > chance_ns.max(0.1 * totals.self_ns as f64) {
            facts += &format!(
                "\nabout {} has no samples, and was probably spent {what}",
                units::duration(missing_ns)
            );
        }
    }
    facts
}
