//! `rangemark stacks`.

mod text;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::SystemTime;

use anyhow::Result;
use rangemark_trace::text::{Style, notes};
use rangemark_trace::{Ending, Event, Kind, NameId, Naming, Process, Selection, Sink, Site, ThreadId, Trace};
use serde::Serialize;

use crate::{input, output};

/// Show the open ranges and tasks, now or when the process died
#[derive(clap::Args)]
pub struct Args {
    /// Trace folders or files [default: the newest default folder]
    #[arg(value_name = "TRACE")]
    traces: Vec<PathBuf>,
    /// How to print them
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

/// What the trace says about something open.
struct Open {
    kind: Kind,
    name: NameId,
    /// The text of its name, if `name` is only the scope of that.
    text: Option<Box<str>>,
    thread: ThreadId,
    depth: u32,
    start_ns: u64,
    id: u64,
    task: Option<u64>,
    last_poll_ns: Option<u64>,
    args: Vec<(NameId, String)>,
}

impl Open {
    fn name_and_domain<'a>(&'a self, trace: &'a Trace) -> (&'a str, &'a str) {
        let name = trace.name(self.name);
        match &self.text {
            Some(text) if name.domain.is_empty() => (text, &name.text),
            Some(text) => (text, &name.domain),
            None => (&name.text, &name.domain),
        }
    }
}

struct Unfinished(Vec<Open>);

impl Sink for Unfinished {
    fn event(&mut self, event: &Event<'_>) {
        if event.unfinished {
            let Event { kind, name, thread, depth, start_ns, id, details, .. } = *event;
            let args = details.args.iter().map(|(key, value)| (*key, value.to_string())).collect();
            self.0.push(Open {
                kind,
                name,
                text: details.name.clone(),
                thread,
                depth,
                start_ns,
                id,
                task: details.task,
                last_poll_ns: details.last_poll_ns,
                args,
            });
        }
    }
}

#[derive(Serialize)]
struct Document<'a> {
    processes: Vec<ProcessStacks<'a>>,
    lost: u64,
    notes: Vec<String>,
}

#[derive(Serialize)]
struct ProcessStacks<'a> {
    host: &'a str,
    program: &'a str,
    pid: u32,
    rank: Option<u32>,
    state: &'static str,
    /// For a process that was cut short under `record`: it died no later than this after its last record.
    died_within_ns: Option<u64>,
    threads: Vec<ThreadStack<'a>>,
    tasks: Vec<TaskGroup<'a>>,
}

#[derive(Serialize)]
struct ThreadStack<'a> {
    tid: u32,
    name: &'a str,
    ended: bool,
    ranges: Vec<Range<'a>>,
}

#[derive(Serialize)]
struct Range<'a> {
    name: &'a str,
    domain: &'a str,
    age_ns: u64,
    args: BTreeMap<&'a str, &'a str>,
}

#[derive(Default, Serialize)]
struct TaskGroup<'a> {
    name: &'a str,
    domain: &'a str,
    #[serde(skip)]
    site: Option<&'a Site>,
    open: u64,
    /// How many a thread is inside of.
    running: u64,
    oldest_ns: u64,
    /// The longest time since the last poll, or since the begin of one never polled.
    longest_idle_ns: u64,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let mut trace = Trace::open_with(&input::or_latest(&args.traces)?, &Naming::InDetails)?;
    let now = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH)?.as_nanos() as u64;
    let now_ns = trace.boot_moment_ns.map_or(0, |boot| now.saturating_sub(boot));
    trace.keep_recent();
    let reading = input::with_progress(&trace, |progress| {
        trace.read_with_progress(&Selection::default(), progress, || Unfinished(Vec::new()))
    })?;
    let mut open: Vec<_> = reading.sinks.into_iter().flat_map(|sink| sink.0).collect();
    open.sort_by_key(|open| (trace.thread(open.thread).process, open.thread, open.start_ns, open.depth));
    let mut rest = &open[..];
    let processes: Vec<_> = (0..trace.processes.len())
        .map(|index| {
            let own;
            (own, rest) =
                rest.split_at(rest.partition_point(|open| trace.thread(open.thread).process == index));
            gather(&trace, &trace.processes[index], own, now_ns)
        })
        .collect();
    let findings = reading.findings;
    let style = Style::stdout();
    match args.format {
        Format::Json => {
            output::print_json(&Document { processes, lost: findings.lost, notes: findings.notes })?
        }
        Format::Text => output::print(&(text::render(&processes, style) + &notes(&findings.notes, style)))?,
    }
    Ok(ExitCode::SUCCESS)
}

fn gather<'a>(trace: &'a Trace, process: &'a Process, open: &'a [Open], now_ns: u64) -> ProcessStacks<'a> {
    let at_ns = if process.ending == Ending::Running { now_ns.max(process.last_ns) } else { process.last_ns };
    let is_range = |open: &&Open| matches!(open.kind, Kind::Range | Kind::Api);
    let range = |open: &'a Open| Range {
        name: open.name_and_domain(trace).0,
        domain: open.name_and_domain(trace).1,
        age_ns: at_ns.saturating_sub(open.start_ns),
        args: open.args.iter().map(|(key, value)| (trace.name(*key).text.as_str(), value.as_str())).collect(),
    };
    let threads = open.chunk_by(|a, b| a.thread == b.thread).map(|open| {
        let thread = trace.thread(open[0].thread);
        ThreadStack {
            tid: thread.tid,
            name: &thread.name,
            ended: thread.ended,
            ranges: open.iter().filter(is_range).map(range).collect(),
        }
    });
    let entered: std::collections::HashSet<_> = open.iter().filter_map(|open| open.task).collect();
    let mut groups: BTreeMap<_, TaskGroup<'_>> = BTreeMap::new();
    for task in open.iter().filter(|open| !is_range(open)) {
        let ((name, domain), site) = (task.name_and_domain(trace), trace.name(task.name).site.as_ref());
        let running = entered.contains(&task.id);
        let group = groups.entry((domain, name, site)).or_insert(TaskGroup {
            name,
            domain,
            site,
            ..TaskGroup::default()
        });
        let idle_ns =
            if running { 0 } else { at_ns.saturating_sub(task.last_poll_ns.unwrap_or(task.start_ns)) };
        group.open += 1;
        group.running += u64::from(running);
        group.oldest_ns = group.oldest_ns.max(at_ns.saturating_sub(task.start_ns));
        group.longest_idle_ns = group.longest_idle_ns.max(idle_ns);
    }
    let mut tasks: Vec<_> = groups.into_values().collect();
    tasks.sort_by_key(|group| std::cmp::Reverse(group.longest_idle_ns));
    ProcessStacks {
        host: &process.host,
        program: &process.program,
        pid: process.pid,
        rank: process.rank,
        state: match process.ending {
            Ending::Running => "running",
            Ending::Exited => "exited",
            // With nothing open, there is no telling a kill from the `_exit` of a healthy worker.
            Ending::CutShort if open.is_empty() => "ended",
            Ending::CutShort => "cut short",
            Ending::Unknown { .. } => "running or cut short",
        },
        died_within_ns: died_within_ns(trace, process),
        threads: threads.filter(|thread| !thread.ranges.is_empty()).collect(),
        tasks,
    }
}

/// A process that hangs records nothing more, so only its launcher knows how long it went on.
fn died_within_ns(trace: &Trace, process: &Process) -> Option<u64> {
    let last = trace.boot_moment_ns?.saturating_add(process.last_ns);
    let runs = trace.runs.iter().filter(|run| {
        process.ending == Ending::CutShort && run.host == process.host && run.started_unix_ns <= last
    });
    runs.filter_map(|run| run.started_unix_ns.saturating_add(run.duration_ns?).checked_sub(last)).max()
}
