//! From a name to its slowest calls: when and where they ran, their arguments, and what they spent the time on.

mod search;

use anyhow::{Result, ensure};
use rangemark_format::filter::glob;
use rangemark_trace::stats::Scope;
use rangemark_trace::text::{self, Ink, Style, namesakes, printable, shorten, units};
use rangemark_trace::{Event, Kind, Site, Trace, Value};
use serde::{Serialize, Serializer};

use super::data::{self, Fields};
use crate::input::Opened;

const MAX_CHILDREN_SHOWN: usize = 8;

/// The calls, slowest first.
#[derive(Serialize)]
pub struct Slowest {
    calls: Vec<Call>,
    lost: u64,
    #[serde(flatten)]
    scope: Fields,
    notes: Vec<String>,
}

#[derive(Serialize)]
struct Call {
    name: String,
    domain: String,
    kind: &'static str,
    #[serde(flatten, serialize_with = "site_fields")]
    site: Option<Site>,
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
    #[serde(flatten, serialize_with = "site_fields")]
    site: Option<Site>,
    calls: u64,
    /// For tasks, the part of their lives that lies within the call's.
    total_ns: u64,
    /// For tasks that were polled.
    busy_ns: Option<u64>,
}

fn site_fields<S: Serializer>(site: &Option<Site>, serializer: S) -> Result<S::Ok, S::Error> {
    data::site(site.as_ref()).serialize(serializer)
}

/// `pattern` is a name or, if nothing has that name, a glob.
pub fn find(opened: &Opened, pattern: &str, count: usize) -> Result<Slowest> {
    let names = || opened.trace.names.iter().map(|name| (!name.domain.is_empty()).then_some(&name.text));
    let is_exact = names().flatten().any(|name| name == pattern);
    let matches =
        |name: &String| if is_exact { name == pattern } else { glob(pattern.as_bytes(), name.as_bytes()) };
    let is_wanted: Vec<_> = names().map(|name| name.is_some_and(matches)).collect();
    let (mut calls, selected, findings) = search::longest(opened, &is_wanted, count)?;
    ensure!(
        !calls.is_empty() || count == 0,
        "no selected call is named {pattern:?}; `rangemark report` lists the names"
    );
    search::add_children(opened, &mut calls)?;
    let scope = Scope::new(&opened.trace, &opened.selection);
    let mut notes = scope.notes();
    if selected > calls.len() {
        notes.push(format!(
            "{} not shown; --top N shows more",
            units::counted((selected - calls.len()) as u64, "faster call")
        ));
    }
    notes.extend(findings.notes);
    let scope = data::scope(&Scope { rows_left_out: selected - calls.len(), ..scope });
    Ok(Slowest { calls, lost: findings.lost, scope, notes })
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
            site: name.site.clone(),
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
            self_ns: (matches!(event.kind, Kind::Range | Kind::Api) || busy_ns.is_some())
                .then_some(event.self_ns),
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
        lines.extend(self.site.iter().map(|site| format!("  in {site}")));
        lines.extend(self.args.iter().map(|(key, value)| format!("  {key} = {value}")));
        let namesakes = namesakes(self.children.iter().map(|child| (child.name.as_str(), &child.site)));
        for child in self.children.iter().take(MAX_CHILDREN_SHOWN) {
            let mut facts = Vec::new();
            if child.calls > 1 {
                facts.push(units::counted(child.calls, "call"));
            }
            facts.extend(child.busy_ns.map(|ns| format!("busy {}", time(ns))));
            let mut line = child.name.clone();
            if let Some(site) = child.site.as_ref().filter(|_| namesakes.contains(child.name.as_str())) {
                line += &format!(" in {site}");
            }
            if !facts.is_empty() {
                line += &format!(" ({})", facts.join(", "));
            }
            let total = if child.kind == Kind::Mark.as_str() { "mark".into() } else { time(child.total_ns) };
            lines.push(format!("  {total:>9}  {line}"));
        }
        let unlisted = self.children.len().saturating_sub(MAX_CHILDREN_SHOWN);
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
