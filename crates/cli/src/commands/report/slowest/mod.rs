//! From a name to its slowest calls: when and where they ran, their arguments, and what they spent the time on.

mod search;

use anyhow::{Result, ensure};
use rangemark_recorder::filter::glob;
use rangemark_trace::text::{self, Ink, Style, printable, shorten, units};
use rangemark_trace::{Event, Kind, Trace, Value};
use serde::Serialize;

use super::data::Fields;
use crate::input::Opened;

const MOST_CHILDREN_SHOWN: usize = 8;

/// The calls, slowest first.
#[derive(Serialize)]
pub struct Slowest {
    calls: Vec<Call>,
    lost: u64,
    notes: Vec<String>,
}

#[derive(Serialize)]
struct Call {
    name: String,
    domain: String,
    kind: &'static str,
    id: u64,
    host: String,
    pid: u32,
    tid: u32,
    rank: Option<u32>,
    /// From the start of the trace, as `--from` counts.
    at_ns: u64,
    start_ns: u64,
    duration_ns: u64,
    unfinished: bool,
    /// The name of the range around it.
    within: Option<String>,
    self_ns: Option<u64>,
    busy_ns: Option<u64>,
    /// For a task, the time between polls; for device work, from submission to start.
    waiting_ns: Option<u64>,
    args: Fields,
    children: Vec<Child>,
}

#[derive(Serialize)]
struct Child {
    name: String,
    kind: &'static str,
    calls: u64,
    total_ns: u64,
}

/// `pattern` is a name or, if nothing has that name, a glob.
pub fn find(opened: &Opened, pattern: &str, count: usize) -> Result<Slowest> {
    let names = || opened.trace.names.iter().map(|name| (!name.domain.is_empty()).then_some(&name.text));
    let is_exact = names().flatten().any(|name| name == pattern);
    let matches =
        |name: &String| if is_exact { name == pattern } else { glob(pattern.as_bytes(), name.as_bytes()) };
    let is_wanted: Vec<_> = names().map(|name| name.is_some_and(matches)).collect();
    let (mut calls, findings) = search::longest(opened, &is_wanted, count)?;
    ensure!(
        !calls.is_empty() || count == 0,
        "no selected call is named {pattern:?}; `rangemark report` lists the names"
    );
    search::add_children(opened, &mut calls)?;
    Ok(Slowest { calls, lost: findings.lost, notes: findings.notes })
}

impl Call {
    fn new(event: &Event<'_>, trace: &Trace, trace_start_ns: u64) -> Self {
        let (name, process, details) =
            (trace.name(event.name), trace.process_of(event.thread), event.details);
        let busy_ns = (details.polls > 0).then_some(details.busy_ns);
        let queued_ns = details.submitted_ns.map(|ns| event.start_ns.saturating_sub(ns));
        Self {
            name: name.text.clone(),
            domain: name.domain.clone(),
            kind: event.kind.as_str(),
            id: event.id,
            host: process.host.clone(),
            pid: process.pid,
            tid: trace.thread(event.thread).tid,
            rank: process.rank,
            at_ns: event.start_ns.saturating_sub(trace_start_ns),
            start_ns: event.start_ns,
            duration_ns: event.duration_ns(),
            unfinished: event.unfinished,
            within: (event.parent != 0).then(|| trace.name(event.parent_name).text.clone()),
            self_ns: matches!(event.kind, Kind::Range | Kind::Api).then_some(event.self_ns),
            busy_ns,
            waiting_ns: busy_ns.map(|busy_ns| event.duration_ns().saturating_sub(busy_ns)).or(queued_ns),
            args: details
                .args
                .iter()
                .map(|(key, value)| (trace.name(*key).text.clone(), argument(value)))
                .collect(),
            children: Vec::new(),
        }
    }

    fn lines(&self) -> Vec<String> {
        let time = |ns: u64| units::duration(ns as f64);
        let rank = self.rank.map(|rank| format!("rank {rank}, ")).unwrap_or_default();
        let within = self.within.as_ref().map(|name| format!(", within {name}")).unwrap_or_default();
        let figures = [("self", self.self_ns), ("busy", self.busy_ns), ("waiting", self.waiting_ns)];
        let figures = figures.into_iter().filter_map(|(word, ns)| Some(format!(", {word} {}", time(ns?))));
        let state = if self.unfinished { " and unfinished" } else { "" };
        let mut lines = vec![
            format!("{}: {}{state}{}", self.name, time(self.duration_ns), figures.collect::<String>()),
            format!(
                "  at {:.6}s, {rank}thread {} of process {} on {}{within}",
                self.at_ns as f64 / 1e9,
                self.tid,
                self.pid,
                self.host
            ),
        ];
        lines.extend(self.args.iter().map(|(key, value)| format!("  {key} = {value}")));
        lines.extend(self.children.iter().take(MOST_CHILDREN_SHOWN).map(|child| {
            let calls = if child.calls > 1 {
                format!(" ({})", units::counted(child.calls, "call"))
            } else {
                String::new()
            };
            let total = if child.kind == Kind::Mark.as_str() { "mark".into() } else { time(child.total_ns) };
            format!("  {total:>9}  {}{calls}", child.name)
        }));
        let unlisted = self.children.len().saturating_sub(MOST_CHILDREN_SHOWN);
        lines.extend(
            (unlisted > 0)
                .then(|| format!("  {:9}  and {}", "", units::counted(unlisted as u64, "other name"))),
        );
        lines
    }
}

pub fn argument(value: &Value) -> serde_json::Value {
    match *value {
        Value::Int(number) => number.into(),
        Value::Uint(number) => number.into(),
        Value::Float(number) if number.is_finite() => number.into(),
        Value::Bool(truth) => truth.into(),
        Value::Float(_) | Value::Text(_) => value.to_string().into(),
    }
}

impl Slowest {
    /// A paragraph for each call.
    pub fn render(&self, style: Style) -> String {
        let paragraph = |call: &Call| {
            let mut lines: Vec<_> =
                call.lines().iter().map(|line| shorten(&printable(line), style.width.max(80))).collect();
            lines[0] = style.paint(Ink::Bold, &lines[0]);
            lines.join("\n") + "\n"
        };
        let notes = (!self.notes.is_empty()).then(|| text::notes(&self.notes, style));
        self.calls.iter().map(paragraph).chain(notes).collect::<Vec<_>>().join("\n")
    }
}
