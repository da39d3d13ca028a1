//! Runs a client in a process of its own, since the collector has one trace for the whole process.

use std::fmt::Write;
use std::process::Command;
use std::{env, thread};

use rangemark_trace::{Event, Kind, Selection, Sink, Trace};

const IN_CHILD: &str = "RANGEMARK_TEST_IN_CHILD";

/// Runs this test again in a child, which calls `client` on a thread called `client`, and gives the child's trace.
///
/// `client` must be a closure written in the test itself, since the test's name is taken from it.
pub fn trace_of(client: impl FnOnce() + Send + 'static) -> String {
    let closure = std::any::type_name_of_val(&client);
    if env::var_os(IN_CHILD).is_some() {
        thread::Builder::new().name("client".into()).spawn(client).unwrap().join().unwrap();
        std::process::exit(0);
    }
    let (_crate, test) = closure.trim_end_matches("::{{closure}}").split_once("::").unwrap();
    let folder = tempfile::tempdir().unwrap();
    let mut child = this_program();
    child.args(["--exact", test, "--nocapture"]);
    for (name, _) in env::vars_os() {
        if ["RANGEMARK", "ROC", "INTEL_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            child.env_remove(name);
        }
    }
    let output = child.env(IN_CHILD, "1").env("RANGEMARK_OUTPUT", folder.path()).output().unwrap();
    assert!(output.status.success(), "{}: {}", output.status, String::from_utf8_lossy(&output.stderr));
    describe(&Trace::open(&[folder.path()]).unwrap())
}

/// `scripts/platforms` names an emulator when it tests for another CPU.
fn this_program() -> Command {
    let program = env::current_exe().unwrap();
    let emulator = env::var("RANGEMARK_TEST_EMULATOR").unwrap_or_default();
    let mut words = emulator.split_whitespace();
    let Some(first) = words.next() else { return Command::new(program) };
    let mut command = Command::new(first);
    command.args(words).arg(program);
    command
}

/// Each thread's events as an indented tree, in the order of their calls, and then what was counted.
fn describe(trace: &Trace) -> String {
    let reading = trace.read(&Selection::default(), || TreeSink { trace, lines: Vec::new() }).unwrap();
    let mut lines: Vec<TreeLine> = reading.sinks.into_iter().flat_map(|sink| sink.lines).collect();
    lines.sort_by(|a, b| (&a.thread, a.event_id).cmp(&(&b.thread, b.event_id)));

    let mut text = String::new();
    for lines in lines.chunk_by(|a, b| a.thread == b.thread) {
        writeln!(text, "thread {}", lines[0].thread).unwrap();
        for line in lines {
            writeln!(text, "{}", line.text).unwrap();
        }
    }
    for (count, number) in reading.findings.counts {
        if number > 0 {
            writeln!(text, "counted {count:?}: {number}").unwrap();
        }
    }
    text
}

struct TreeLine {
    thread: String,
    event_id: u64,
    text: String,
}

struct TreeSink<'a> {
    trace: &'a Trace,
    lines: Vec<TreeLine>,
}

impl Sink for TreeSink<'_> {
    fn event(&mut self, event: &Event<'_>) {
        let name = self.trace.name(event.name);
        let mut text = format!("{}{}/{}", "  ".repeat(event.depth as usize + 1), name.domain, name.text);
        if event.kind != Kind::Range {
            write!(text, " [{:?}]", event.kind).unwrap();
        }
        if let Some(value) = &event.details.value {
            write!(text, " = {value}").unwrap();
        }
        for (key, value) in &event.details.args {
            write!(text, " | {}: {value}", self.trace.name(*key).text).unwrap();
        }
        if event.unfinished {
            text.push_str(" (unfinished)");
        }
        let thread = self.trace.thread(event.thread).name.clone();
        self.lines.push(TreeLine { thread, event_id: event.id, text });
    }
}
