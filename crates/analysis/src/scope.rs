//! What a result leaves out because it was asked to.
//!
//! Every format says so, since a saved report outlives its command line.

use rangemark_trace::text::units::time;
use rangemark_trace::{Selection, Trace};
use serde_json::json;

use crate::json::{JsonFields, without_nulls};

/// The part of a trace that a result covers. The default is all of it.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// The start of the window, from the start of the trace, or if negative, from its end.
    pub from_ns: Option<i128>,
    /// The end of the window, likewise.
    pub to_ns: Option<i128>,
    /// A list of globs like `RANGEMARK_FILTER`.
    pub filter: Option<String>,
    /// Shorter events are left out.
    pub min_duration_ns: Option<u64>,
}

impl Scope {
    /// The JSON fields that only a result on less than everything has.
    pub(crate) const FIELDS: [&str; 5] = ["from_ns", "to_ns", "filter", "min_duration_ns", "rows_left_out"];

    pub fn of(trace: &Trace, selection: &Selection) -> Self {
        let since_start = |ns: u64| ns.saturating_sub(trace.start_ns()).into();
        Self {
            from_ns: selection.from_ns.map(since_start),
            to_ns: selection.to_ns.map(since_start),
            filter: if selection.filter.is_empty() { None } else { Some(selection.filter.clone()) },
            min_duration_ns: if selection.min_duration_ns == 0 {
                None
            } else {
                Some(selection.min_duration_ns)
            },
        }
    }

    /// A sentence for each way in which it is less than all.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if self.from_ns.is_some() || self.to_ns.is_some() {
            let moment =
                |ns: i128| time(ns.unsigned_abs() as u64) + if ns < 0 { " before the end" } else { "" };
            let from = self.from_ns.map_or("the start".into(), moment);
            let to = self.to_ns.map_or("the end".into(), moment);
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
        notes
    }

    /// Those of [`FIELDS`](Self::FIELDS) that apply.
    pub(crate) fn fields(&self, rows_left_out: usize) -> JsonFields {
        without_nulls(json!({
            "from_ns": self.from_ns,
            "to_ns": self.to_ns,
            "filter": self.filter,
            "min_duration_ns": self.min_duration_ns,
            "rows_left_out": std::num::NonZero::new(rows_left_out),
        }))
    }
}
