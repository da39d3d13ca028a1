//! The lines above a report: what ran, where, and how it ended.

use super::{printable, shorten, units};
use crate::order::Order;
use crate::runs::{Ending, Run};
use crate::stats::Report;

const MAX_LISTED: usize = 4;

/// A line for each command and way of ending, the failures first, then one for the hosts.
pub fn about(report: &Report, width: usize) -> Vec<String> {
    let mut runs: Vec<_> = report.runs.iter().collect();
    runs.order_by_key(|run| (run.ending == Ending::Exit(0), run.ending, &run.command, run.rank));
    let alike: Vec<_> = runs.chunk_by(|a, b| (a.ending, &a.command) == (b.ending, &b.command)).collect();
    let mut lines: Vec<_> = alike.iter().take(MAX_LISTED).map(|runs| command_line(runs, width)).collect();
    let unlisted: usize = alike.iter().skip(MAX_LISTED).map(|runs| runs.len()).sum();
    lines.extend((unlisted > 0).then(|| format!("and {}", units::counted(unlisted as u64, "other run"))));

    if report.processes > 0 {
        let counts = [(report.ranks, "rank"), (report.processes, "process"), (report.threads, "thread")];
        let counts: Vec<_> = counts
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|&(count, noun)| units::counted(count, noun))
            .collect();
        // An imported CSV names no host.
        let hosts: Vec<_> = report.hosts.iter().filter(|host| !host.is_empty()).cloned().collect();
        let place = if hosts.is_empty() { String::new() } else { format!(" on {}", list(hosts)) };
        lines.push(printable(&(counts.join(", ") + &place)));
    }
    lines
}

fn command_line(runs: &[&Run], width: usize) -> String {
    let longest = runs.iter().max_by_key(|run| run.duration_ns).unwrap_or(&runs[0]);
    let ranks: Vec<_> = runs.iter().filter_map(|run| run.rank).map(|rank| rank.to_string()).collect();
    let who = match (ranks.len(), runs.len()) {
        (0, 1) => String::new(),
        (0, count) => format!(" ({count} runs)"),
        (1, _) => format!(" (rank {})", ranks[0]),
        _ => format!(" (ranks {})", list(ranks)),
    };
    let rest = format!("{who} {}", longest.outcome());
    format!("`{}`{rest}", shorten(&printable(&longest.command), width.saturating_sub(rest.len() + 2).max(40)))
}

fn list(items: Vec<String>) -> String {
    match items.len().saturating_sub(MAX_LISTED) {
        0 => items.join(", "),
        more => format!("{} and {} more", items[..MAX_LISTED].join(", "), units::count(more as u64)),
    }
}
