//! What a report leaves out because it was asked to. Every format says so, since a saved report outlives its command line.

use crate::text::units;
use crate::{Selection, Trace};

/// The part of a trace that a report covers. The default is all of it.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// The start of the window, from the start of the trace.
    pub from_ns: Option<u64>,
    /// Its end.
    pub to_ns: Option<u64>,
    /// The filter's globs.
    pub filter: Option<String>,
    /// The least duration.
    pub min_duration_ns: Option<u64>,
    /// How many rows were cut from its tables.
    pub rows_left_out: usize,
}

impl Scope {
    /// That of a selection, with no row left out yet.
    pub fn new(trace: &Trace, selection: &Selection) -> Self {
        let since_start = |ns: u64| ns.saturating_sub(trace.start_ns());
        Self {
            from_ns: selection.from_ns.map(since_start),
            to_ns: selection.to_ns.map(since_start),
            filter: Some(selection.filter.clone()).filter(|globs| !globs.is_empty()),
            min_duration_ns: Some(selection.min_duration_ns).filter(|&ns| ns > 0),
            rows_left_out: 0,
        }
    }

    /// A sentence for each way in which it is less than all.
    pub fn notes(&self) -> Vec<String> {
        let time = |ns: u64| units::duration(ns as f64);
        let mut notes = Vec::new();
        if self.from_ns.is_some() || self.to_ns.is_some() {
            let (from, to) =
                (self.from_ns.map_or("the start".into(), time), self.to_ns.map_or("the end".into(), time));
            notes.push(format!(
                "only events that reach into the window from {from} to {to} count, each in full"
            ));
        }
        if let Some(globs) = &self.filter {
            notes.push(format!("only events that pass the filter `{globs}` count"));
        }
        if let Some(ns) = self.min_duration_ns {
            notes.push(format!("only events of {} or more count", time(ns)));
        }
        if self.rows_left_out > 0 {
            let rows = units::counted(self.rows_left_out as u64, "row");
            notes.push(format!("{rows} not shown; `rangemark report` without --top shows all"));
        }
        notes
    }
}
