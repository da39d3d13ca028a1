//! unitrace's tables of time by function and by kernel.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use rangemark_trace::Trace;
use rangemark_trace::stats::Durations;

use super::flags::TextFlags;

/// Longer names push their own line out, and not the whole table.
const MAX_NAME_WIDTH: usize = 200;

/// Which tables an event counts in.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum TimingSection {
    Host,
    Device,
    Ccl,
}

#[derive(Default)]
struct Timing {
    durations: Durations,
    /// From submission to start.
    waiting_ns: u64,
}

/// By section and name.
#[derive(Default)]
pub struct Timings(BTreeMap<(TimingSection, String), Timing>);

impl Timings {
    pub fn add(&mut self, section: TimingSection, name: String, duration_ns: u64, waiting_ns: u64) {
        let timing = self.0.entry((section, name)).or_default();
        timing.durations.add(duration_ns);
        timing.waiting_ns = timing.waiting_ns.saturating_add(waiting_ns);
    }

    pub fn merge(&mut self, other: Self) {
        for (key, theirs) in other.0 {
            let timing = self.0.entry(key).or_default();
            timing.durations.merge(&theirs.durations);
            timing.waiting_ns = timing.waiting_ns.saturating_add(theirs.waiting_ns);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Writes the tables of one process.
pub fn write(timings: &Timings, trace: &Trace, flags: &TextFlags, out: &mut dyn Write) -> io::Result<()> {
    let lived_ns = trace.end_ns().saturating_sub(trace.start_ns());
    let table = |section| SectionTable::new(timings, section, lived_ns);
    if flags.host_timing {
        table(TimingSection::Host).write_timing("API Timing", out)?;
    }
    if flags.device_timing {
        table(TimingSection::Device).write_timing("Device Timing", out)?;
    }
    if flags.kernel_submission {
        table(TimingSection::Device).write_submissions(out)?;
    }
    if flags.ccl_summary_report {
        table(TimingSection::Ccl).write_timing("CCL", out)?;
    }
    Ok(())
}

struct SectionTable<'a> {
    section: TimingSection,
    /// The largest total first.
    rows: Vec<(&'a str, &'a Timing)>,
    lived_ns: u64,
    busy_ns: u64,
    waiting_ns: u64,
}

impl<'a> SectionTable<'a> {
    fn new(timings: &'a Timings, section: TimingSection, lived_ns: u64) -> Self {
        let mut table = Self { section, rows: Vec::new(), lived_ns, busy_ns: 0, waiting_ns: 0 };
        for ((its_section, name), timing) in &timings.0 {
            if *its_section == section {
                table.rows.push((name, timing));
                table.busy_ns = table.busy_ns.saturating_add(timing.durations.total());
                table.waiting_ns = table.waiting_ns.saturating_add(timing.waiting_ns);
            }
        }
        table.rows.sort_by_key(|(_, timing)| Reverse(timing.durations.total()));
        table
    }

    fn write_timing(&self, title: &str, out: &mut dyn Write) -> io::Result<()> {
        self.write_heading(title, out)?;
        let titles = ["Calls", "Time (ns)", "Time (%)", "Average (ns)", "Min (ns)", "Max (ns)"];
        self.write_rows(titles, out, |Timing { durations, .. }| {
            [
                durations.count().to_string(),
                durations.total().to_string(),
                percent(durations.total(), self.busy_ns),
                (durations.total() / durations.count().max(1)).to_string(),
                durations.min().to_string(),
                durations.max().to_string(),
            ]
        })
    }

    /// A trace has one time for the append and the submission, so all the wait counts as `Submit`.
    fn write_submissions(&self, out: &mut dyn Write) -> io::Result<()> {
        self.write_heading("Kernel Submission", out)?;
        let titles = [
            "Calls",
            "Append (ns)",
            "Append (%)",
            "Submit (ns)",
            "Submit (%)",
            "Execute (ns)",
            "Execute (%)",
        ];
        self.write_rows(titles, out, |Timing { durations, waiting_ns }| {
            [
                durations.count().to_string(),
                "0".into(),
                percent(0, 0),
                waiting_ns.to_string(),
                percent(*waiting_ns, self.waiting_ns),
                durations.total().to_string(),
                percent(durations.total(), self.busy_ns),
            ]
        })
    }

    fn write_heading(&self, title: &str, out: &mut dyn Write) -> io::Result<()> {
        let side = if self.section == TimingSection::Device { "Device" } else { "API" };
        let backend = if self.section == TimingSection::Ccl { "oneCCL" } else { "L0" };
        writeln!(out, "\n=== {title} Summary ===\n")?;
        writeln!(out, "{:>45}: {:>20}", "Total Execution Time (ns)", self.lived_ns)?;
        writeln!(
            out,
            "{:>45}: {:>20}",
            format!("Total {side} Time for {backend} backend (ns)"),
            self.busy_ns
        )?;
        writeln!(out, "\n== {backend} Backend ==\n")
    }

    /// Cells are aligned to the right, with commas between. Kernels' names, which have commas, are in quotes.
    fn write_rows<const N: usize>(
        &self,
        titles: [&str; N],
        out: &mut dyn Write,
        figures: impl Fn(&Timing) -> [String; N],
    ) -> io::Result<()> {
        let has_kernels = self.section == TimingSection::Device;
        let first_title = if has_kernels { "Kernel" } else { "Function" };
        let mut lines = vec![(first_title.to_owned(), titles.map(String::from))];
        for &(name, timing) in &self.rows {
            let is_quoted = has_kernels || name.contains([',', '"']);
            let name = if is_quoted { format!("\"{}\"", name.replace('"', "\"\"")) } else { name.into() };
            lines.push((name, figures(timing)));
        }
        let longest = lines.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
        let width = longest.min(MAX_NAME_WIDTH);
        for (name, cells) in lines {
            write!(out, "{name:>width$}")?;
            for cell in cells {
                write!(out, ", {cell:>16}")?;
            }
            writeln!(out)?;
        }
        Ok(())
    }
}

fn percent(part: u64, whole: u64) -> String {
    format!("{:.6}", 100.0 * part as f64 / whole.max(1) as f64)
}
