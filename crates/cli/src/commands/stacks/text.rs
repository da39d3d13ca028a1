//! The stacks as tables: one for each thread, and one for each process's tasks.

use std::fmt::Write;

use rangemark_trace::text::{Ink, Style, Table, printable, units};

use super::{ProcessStacks, Range};

pub fn render(processes: &[ProcessStacks<'_>], style: Style) -> String {
    let (mut out, age) = (String::new(), |ns: u64| units::duration(ns as f64));
    let (idle, busy): (Vec<_>, Vec<_>) =
        processes.iter().partition(|process| process.threads.is_empty() && process.tasks.is_empty());
    for process in &busy {
        let rank = process.rank.map(|rank| format!(", rank {rank}")).unwrap_or_default();
        let heading = format!(
            "{} (pid {}{rank}, on {}): {}",
            process.program, process.pid, process.host, process.state
        );
        let ages = match process.died_within_ns {
            _ if process.state != "cut short" => String::new(),
            Some(ns) => format!("; ages are at its last record, and the job ended {} later", age(ns)),
            None => "; ages are at its last record".into(),
        };
        let _ = writeln!(out, "{}{ages}\n", style.paint(Ink::Bold, &printable(&heading)));
        for thread in &process.threads {
            let label = |(depth, range): (usize, &Range<'_>)| {
                let args = range.args.iter().map(|(key, value)| format!(" {key}={value}"));
                "  ".repeat(1 + depth.min(24)) + range.name + &args.collect::<String>()
            };
            let heading = printable(&format!(
                "thread {} {}{}",
                thread.tid,
                thread.name,
                if thread.ended { " (ended)" } else { "" }
            ));
            let mut table = Table::default();
            table
                .text(&heading, thread.ranges.iter().enumerate().map(label))
                .figures("age", thread.ranges.iter().map(|range| age(range.age_ns)));
            let _ = writeln!(out, "{}", table.render(style));
        }
        if !process.tasks.is_empty() {
            let (mut table, tasks) = (Table::default(), process.tasks.iter());
            table
                .text("task", tasks.clone().map(|group| group.name.into()))
                .figures("open", tasks.clone().map(|group| units::count(group.open)))
                .figures("running", tasks.clone().map(|group| units::count(group.running)))
                .figures("oldest", tasks.clone().map(|group| age(group.oldest_ns)))
                .figures("since last poll", tasks.clone().map(|group| age(group.longest_idle_ns)))
                .sites(tasks.map(|group| (group.name, group.site)));
            let _ = writeln!(out, "{}", table.render(style));
        }
    }
    if busy.is_empty() {
        out += "No range or task is open.\n";
    } else if !idle.is_empty() {
        let _ = writeln!(out, "Nothing is open in {}.", units::counted(idle.len() as u64, "other process"));
    }
    out
}
