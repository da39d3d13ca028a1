//! The stacks as tables: one for each thread and each GPU stream, and one for each process's tasks.

use std::io::{self, Write};

use rangemark_trace::stats::{NameAndSite, site_column};
use rangemark_trace::text::units::{self, time};
use rangemark_trace::text::{self, Highlight, Style, Table, TextColumn, brief_kernel_name, printable};

use super::launches::{LaunchRun, StreamLaunches};
use super::processes::{Liveness, ProcessStacks, Stacks, TaskSummary, ThreadStack};

const MAX_INDENTED_DEPTH: usize = 24;
/// A stream has this many rows. The rest is in the JSON.
const MAX_LAUNCH_ROWS: usize = 8;

impl Stacks {
    /// Writes the tables of each process that has anything open, and then the notes.
    pub fn write_text(&self, style: Style, out: &mut dyn Write) -> io::Result<()> {
        let mut idle = 0;
        for process in &self.processes {
            if process.threads.is_empty() && process.tasks.is_empty() && process.streams.is_empty() {
                idle += 1;
            } else {
                write_process(process, style, out)?;
            }
        }
        if idle == self.processes.len() {
            writeln!(out, "No range or task is open.")?;
        } else if idle > 0 {
            writeln!(out, "Nothing is open in {}.", units::counted(idle as u64, "other process"))?;
        }
        out.write_all(text::notes(&self.notes, style).as_bytes())
    }
}

fn write_process(process: &ProcessStacks, style: Style, out: &mut dyn Write) -> io::Result<()> {
    let ProcessStacks { program, pid, host, state, .. } = process;
    let rank = process.rank.map(|rank| format!(", rank {rank}")).unwrap_or_default();
    let heading = format!("{program} (pid {pid}{rank}, on {host}): {}", state.as_str());
    write!(out, "{}", style.paint(Highlight::Bold, &printable(&heading)))?;
    if *state == Liveness::CutShort {
        write!(out, "; ages are at its last record")?;
        if let Some(ns) = process.died_within_ns {
            write!(out, ", and the job ended {} later", time(ns))?;
        }
    }
    writeln!(out, "\n")?;
    for thread in &process.threads {
        thread_table(thread).write(style, out)?;
        writeln!(out)?;
    }
    for stream in &process.streams {
        write_stream(stream, style, out)?;
    }
    if !process.tasks.is_empty() {
        task_table(&process.tasks).write(style, out)?;
        writeln!(out)?;
    }
    Ok(())
}

fn thread_table(thread: &ThreadStack) -> Table {
    let ended = if thread.ended { " (ended)" } else { "" };
    let mut names = TextColumn::left(&format!("thread {} {}{ended}", thread.tid, thread.name));
    for (depth, range) in thread.ranges.iter().enumerate() {
        let mut cell = "  ".repeat(1 + depth.min(MAX_INDENTED_DEPTH)) + &range.name;
        for (key, value) in &range.args {
            cell += &format!(" {key}={value}");
        }
        names.push(&cell);
    }
    let mut table = Table::default();
    table.add(names);
    table.figures("age", thread.ranges.iter().map(|range| time(range.age_ns)));
    table
}

fn write_stream(stream: &StreamLaunches, style: Style, out: &mut dyn Write) -> io::Result<()> {
    let mut place = stream.device.clone().unwrap_or("device".into());
    place.extend(stream.stream.map(|id| format!(", stream {id}")));
    place.extend(stream.queue.as_ref().map(|label| format!(", {label}")));
    writeln!(out, "{}: launches without times, oldest first", printable(&place))?;
    let (shown, rest) = stream.launches.split_at(stream.launches.len().min(MAX_LAUNCH_ROWS));
    let mut table = Table::default();
    table
        .text("  work", shown.iter().map(|run| format!("  {}", brief_kernel_name(&run.name))))
        .figures("count", shown.iter().map(|run| units::count(run.count)))
        .figures("age", shown.iter().map(|run| time(run.age_ns)))
        .text("launched in", shown.iter().map(launched_in))
        .write(style, out)?;
    if !rest.is_empty() {
        writeln!(
            out,
            "  and {} more",
            units::count(rest.iter().fold(0, |sum, run| run.count.saturating_add(sum)))
        )?;
    }
    writeln!(out)
}

fn launched_in(run: &LaunchRun) -> String {
    let own = run.ranges.join(" > ");
    if run.inferred_ranges.is_empty() {
        own
    } else {
        format!("{} (inferred) > {own}", run.inferred_ranges.join(" > "))
    }
}

fn task_table(tasks: &[TaskSummary]) -> Table {
    let names: Vec<_> =
        tasks.iter().map(|sum| NameAndSite { name: &sum.name, site: sum.site.as_ref() }).collect();
    let mut table = Table::default();
    table
        .text("task", tasks.iter().map(|sum| sum.name.clone()))
        .figures("open", tasks.iter().map(|sum| units::count(sum.open)))
        .figures("running", tasks.iter().map(|sum| units::count(sum.running)))
        .figures("oldest", tasks.iter().map(|sum| time(sum.oldest_ns)))
        .figures("since last poll", tasks.iter().map(|sum| time(sum.longest_idle_ns)))
        .add(site_column(&names));
    table
}
