//! The first lines of a report: what `rangemark record` ran, and how it ended.

use rangemark_trace::Trace;
use rangemark_trace::runs::{RecordedRun, RunEnding};
use rangemark_trace::stats::layout;
use rangemark_trace::text::units::{self, MAX_LISTED};
use rangemark_trace::text::{printable, shorten};

/// A command is not shortened below this, however narrow the terminal.
const MIN_COMMAND_WIDTH: usize = 40;

/// The width that a page's commands are shortened to.
const PAGE_WIDTH: usize = 400;

/// What ran, how it ended, and where, for a page.
pub fn header(trace: &Trace) -> Vec<String> {
    let mut lines = run_lines(&trace.runs, PAGE_WIDTH);
    lines.extend(layout::process_line(trace));
    lines
}

/// A line for each command and way of ending, the failures first.
pub(super) fn run_lines(runs: &[RecordedRun], width: usize) -> Vec<String> {
    let mut runs: Vec<_> = runs.iter().collect();
    runs.sort_by_key(|run| (run.ending == RunEnding::Exit(0), run.ending, &run.command, run.rank));
    let mut lines = Vec::new();
    let mut unlisted = 0;
    for alike in runs.chunk_by(|a, b| a.ending == b.ending && a.command == b.command) {
        if lines.len() < MAX_LISTED {
            lines.push(run_line(alike, width));
        } else {
            unlisted += alike.len() as u64;
        }
    }
    if unlisted > 0 {
        lines.push(format!("and {}", units::counted(unlisted, "other run")));
    }
    lines
}

/// The runs have the same command and ending. The time is that of the longest.
fn run_line(runs: &[&RecordedRun], width: usize) -> String {
    let longest = runs.iter().max_by_key(|run| run.duration_ns).unwrap_or(&runs[0]);
    let ranks: Vec<_> = runs.iter().filter_map(|run| Some(run.rank?.to_string())).collect();
    let ranks: Vec<_> = ranks.iter().map(String::as_str).collect();
    let who = match ranks[..] {
        [] if runs.len() == 1 => String::new(),
        [] => format!(" ({} runs)", runs.len()),
        [rank] => format!(" (rank {rank})"),
        _ => format!(" (ranks {})", units::list(&ranks)),
    };
    let rest = format!("{who} {}", longest.outcome());
    let command_width = width.saturating_sub(rest.len() + 2).max(MIN_COMMAND_WIDTH);
    format!("`{}`{rest}", shorten(&printable(&longest.command), command_width))
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use super::*;

    #[test]
    fn failures_come_first_and_ranks_share_a_line() {
        let run = |rank: u32| RecordedRun {
            command: "./solve".into(),
            rank: Some(rank),
            duration_ns: Some(u64::from(rank) * 1_000_000),
            ending: if rank == 5 { RunEnding::Signal(9) } else { RunEnding::Exit(0) },
            ..RecordedRun::default()
        };
        let runs: Vec<_> = (0..8).map(run).collect();
        expect![[r#"
            `./solve` (rank 5) was cut short by SIGKILL after 5.00 ms
            `./solve` (ranks 0, 1, 2, 3 and 3 more) exited with status 0 after 7.00 ms"#]]
        .assert_eq(&run_lines(&runs, 80).join("\n"));
    }
}
