//! Putting ranks on one clock by a moment that they share, where their hosts' wall clocks are not good enough.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use rangemark_trace::text::units;
use rangemark_trace::{Event, Process, Selection, Sink, Trace};

use super::with_progress;
use crate::say;

/// The processes that move together: those of one host and rank.
type Party = (String, Option<u32>);

fn party(process: &Process) -> Party {
    (process.host.clone(), process.rank)
}

/// By process, when the name first ended.
struct FirstEnds<'a> {
    trace: &'a Trace,
    is_wanted: &'a [bool],
    ends: BTreeMap<usize, u64>,
}

impl Sink for FirstEnds<'_> {
    fn event(&mut self, event: &Event<'_>) {
        if self.is_wanted[event.name.0 as usize] && !event.unfinished {
            let first = self.ends.entry(self.trace.thread(event.thread).process).or_insert(u64::MAX);
            *first = event.end_ns.min(*first);
        }
    }
}

/// Moves each party later, to the last of them. One that lacks the name moves with another on its host.
pub fn on(name: &str, trace: &mut Trace) -> Result<()> {
    let is_wanted: Vec<_> = trace.names.iter().map(|known| known.text == name).collect();
    let new_sink = || FirstEnds { trace, is_wanted: &is_wanted, ends: BTreeMap::new() };
    let reading =
        with_progress(trace, |progress| trace.read_with_progress(&Selection::default(), progress, new_sink))?;
    let mut moments = BTreeMap::new();
    for (process, ns) in reading.sinks.into_iter().flat_map(|sink| sink.ends) {
        let first = moments.entry(party(&trace.processes[process])).or_insert(ns);
        *first = ns.min(*first);
    }
    let latest = *moments
        .values()
        .max()
        .with_context(|| format!("--align: the trace has no mark or range named {name:?}"))?;

    let mut unmoved = 0;
    for process in &mut trace.processes {
        let neighbour = || {
            moments
                .range((process.host.clone(), None)..)
                .next()
                .filter(|((host, _), _)| *host == process.host)
        };
        match moments.get(&party(process)).or_else(|| Some(neighbour()?.1)) {
            Some(moment) => process.shift_ns = (latest - moment) as i64,
            None => unmoved += 1,
        }
    }
    if unmoved > 0 {
        say(format_args!(
            "--align: left {} unmoved, on hosts with no {name:?}",
            units::counted(unmoved, "process")
        ));
    }
    Ok(())
}
