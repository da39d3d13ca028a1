//! Reading the events that have begun and not ended.

use std::collections::BTreeMap;

use anyhow::Result;
use rangemark_trace::chunks::ExportInput;
use rangemark_trace::{Event, Findings, Selection, Sink, Site, ThreadId, Trace};

use super::launches::UntimedLaunch;

pub(super) struct UnfinishedEvent {
    pub name: String,
    pub domain: String,
    pub site: Option<Site>,
    /// Whether it is on its thread's stack, as ranges and API calls are and tasks are not.
    pub is_range: bool,
    pub thread: ThreadId,
    depth: u32,
    pub start_ns: u64,
    pub id: u64,
    /// For a poll, the id of its task.
    pub task: Option<u64>,
    pub last_poll_ns: Option<u64>,
    pub args: BTreeMap<String, String>,
}

/// What one process has open.
#[derive(Default)]
pub(super) struct Unfinished {
    /// Thread by thread, and oldest first.
    pub events: Vec<UnfinishedEvent>,
    pub launches: Vec<UntimedLaunch>,
}

/// By process.
pub(super) fn read(input: ExportInput<'_>) -> Result<(Vec<Unfinished>, Findings)> {
    let ExportInput { trace, selection, progress } = input;
    let selection = Selection { with_untimed_work: true, ..selection.clone() };
    let new_sink = || UnfinishedSink { trace, events: Vec::new(), launches: Vec::new() };
    let reading = trace.read_with_progress(&selection, progress, new_sink)?;
    let mut by_process: Vec<_> = trace.processes.iter().map(|_| Unfinished::default()).collect();
    for sink in reading.sinks {
        for event in sink.events {
            by_process[trace.thread(event.thread).process].events.push(event);
        }
        for (thread, launch) in sink.launches {
            by_process[trace.thread(thread).process].launches.push(launch);
        }
    }
    for unfinished in &mut by_process {
        unfinished.events.sort_by_key(|event| (event.thread, event.start_ns, event.depth));
    }
    Ok((by_process, reading.findings))
}

struct UnfinishedSink<'a> {
    trace: &'a Trace,
    events: Vec<UnfinishedEvent>,
    launches: Vec<(ThreadId, UntimedLaunch)>,
}

impl UnfinishedSink<'_> {
    fn add(&mut self, event: &Event<'_>) {
        let details = event.details;
        let known = self.trace.name(event.name);
        // Where the name travels in the details, the event's own name is its domain, or an empty one at its site.
        let (name, domain) = match details.name.as_deref() {
            Some(text) if known.domain.is_empty() => (text, &known.text),
            Some(text) => (text, &known.domain),
            None => (known.text.as_str(), &known.domain),
        };
        let mut args = BTreeMap::new();
        for (key, value) in &details.args {
            args.insert(self.trace.name(*key).text.clone(), value.to_string());
        }
        self.events.push(UnfinishedEvent {
            name: name.into(),
            domain: domain.clone(),
            site: known.site.clone(),
            is_range: event.kind.is_range(),
            thread: event.thread,
            depth: event.depth,
            start_ns: event.start_ns,
            id: event.id,
            task: details.task,
            last_poll_ns: details.last_poll_ns,
            args,
        });
    }
}

impl Sink for UnfinishedSink<'_> {
    #[inline]
    fn event(&mut self, event: &Event<'_>) {
        if event.unfinished && event.kind.is_device() {
            self.launches.push((event.thread, UntimedLaunch::new(event)));
        } else if event.unfinished {
            self.add(event);
        }
    }
}
