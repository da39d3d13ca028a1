//! The slowest calls as text: a paragraph for each.

use std::io::{self, Write};

use rangemark_trace::stats::{NameAndSite, ambiguous_sites};
use rangemark_trace::text::units::{self, time};
use rangemark_trace::text::{self, Highlight, Style, printable, shorten};
use rangemark_trace::{Kind, Site};

use super::call::{ChildCalls, SlowCall};
use super::search::Slowest;
use super::waterfall;

const MAX_CHILDREN_SHOWN: usize = 8;
/// Lines are not shortened below this, however narrow the terminal.
const MIN_WIDTH: usize = 80;

impl Slowest {
    /// Writes a paragraph for each call, and one for the notes.
    pub fn write_text(&self, style: Style, out: &mut dyn Write) -> io::Result<()> {
        let fitted = |line: &str| shorten(&printable(line), style.width.max(MIN_WIDTH));
        let mut gap = "";
        let all: Vec<_> = self.calls.iter().chain(&self.culprits).collect();
        for (index, call) in all.iter().enumerate() {
            if index == self.calls.len() {
                writeln!(out, "\nNot among the slowest, but what they were queued behind:")?;
            }
            writeln!(out, "{gap}{}", style.paint(Highlight::Bold, &fitted(&heading(call))))?;
            let mut lines = detail_lines(call);
            lines.extend(waterfall::lines(call, &all, style.width.max(MIN_WIDTH)));
            for line in lines {
                writeln!(out, "{}", fitted(&line))?;
            }
            gap = "\n";
        }
        if !self.notes.is_empty() {
            write!(out, "{gap}{}", text::notes(&self.notes, style))?;
        }
        Ok(())
    }
}

fn heading(call: &SlowCall) -> String {
    let mut line = format!("{}: {}", call.name, time(call.duration_ns));
    if call.unfinished {
        line += " and unfinished";
    }
    for (word, ns) in
        [("cpu", call.cpu_ns), ("self", call.self_ns), ("busy", call.busy_ns), ("waiting", call.waiting_ns)]
    {
        if let Some(ns) = ns {
            line += &format!(", {word} {}", time(ns));
        }
    }
    if let (Some(bytes), Some(calls @ 1..)) = (call.alloc_bytes, call.alloc_calls) {
        line += &format!(", {} in {}", units::bytes(bytes as f64), units::counted(calls, "allocation"));
    }
    line
}

fn detail_lines(call: &SlowCall) -> Vec<String> {
    let mut lines = vec![when_and_where(call)];
    if let Some(site) = &call.site {
        lines.push(format!("  in {site}"));
    }
    for (key, value) in &call.args {
        lines.push(format!("  {key} = {value}"));
    }
    let names: Vec<_> = call
        .children
        .iter()
        .map(|child| NameAndSite { name: &child.name, site: child.site.as_ref() })
        .collect();
    for (child, site) in call.children.iter().zip(ambiguous_sites(&names)).take(MAX_CHILDREN_SHOWN) {
        lines.push(child_line(child, site));
    }
    let unlisted = call.children.len().saturating_sub(MAX_CHILDREN_SHOWN);
    if unlisted > 0 {
        lines.push(format!("  {:9}  and {}", "", units::counted(unlisted as u64, "other name")));
    }
    lines
}

fn when_and_where(call: &SlowCall) -> String {
    let mut line = format!("  at {}, ", call.moment());
    if let Some(rank) = call.rank {
        line += &format!("rank {rank}, ");
    }
    line += &format!("thread {} of process {} on {}", call.tid, call.pid, call.host);
    if let Some(name) = &call.within {
        line += &format!(", within {name}");
    }
    line
}

fn child_line(child: &ChildCalls, site: Option<&Site>) -> String {
    let total = if child.kind == Kind::Mark.as_str() { "mark".into() } else { time(child.total_ns) };
    let mut line = format!("  {total:>9}  {}", child.name);
    if let Some(site) = site {
        line += &format!(" in {site}");
    }
    let mut facts = Vec::new();
    if child.calls > 1 {
        facts.push(units::counted(child.calls, "call"));
    }
    if let Some(ns) = child.busy_ns {
        facts.push(format!("busy {}", time(ns)));
    }
    if !facts.is_empty() {
        line += &format!(" ({})", facts.join(", "));
    }
    line
}
