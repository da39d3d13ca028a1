//! Advice for the usual reasons that a trace is not what its user expected.

use super::row::Row;
use super::sorting::{distinct, for_each_equal};
use crate::text::{shorten, units};
use crate::{Findings, Kind, Selection, Source, Trace};

/// An optimised begin and end with nothing between them stay under this.
const EMPTY_NS: u64 = 250;
/// Unoptimised ones stay under this, which would be too eager for the small functions that macros time.
const UNOPTIMISED_EMPTY_NS: u64 = 750;
const MAX_EMPTY_NAMES_SHOWN: u64 = 3;

/// Adds each hint that applies to the notes.
pub(super) fn add(findings: &mut Findings, trace: &Trace, selection: &Selection, rows: &[Row]) {
    if rows.is_empty() {
        let reason = why_empty(trace, selection, findings);
        findings.notes.push(reason.into());
    }
    if lacks_pytorch_operators(trace) {
        let advice = "this trace has no PyTorch operators; to record them, run the model inside \
                      `with torch.autograd.profiler.emit_itt():`";
        findings.notes.push(advice.into());
    }
    if rows.iter().any(|row| row.totals.inferred_ns > 0) {
        let meaning = "`inferred` is the part of `device` that PyTorch's autograd threads launched while the range \
                       was open on the thread that seems to have called backward()";
        findings.notes.push(meaning.into());
    }
    let names = always_empty_names(trace, rows);
    if !names.is_empty() {
        findings.notes.push(format!(
            "always empty, or nearly: {names}. `let _ = range(..)` ends a range at once; name the guard, or use `scope!`"
        ));
    }
}

fn why_empty(trace: &Trace, selection: &Selection, findings: &Findings) -> &'static str {
    let has_window = selection.from_ns.is_some() || selection.to_ns.is_some();
    let mut was_paused = false;
    let mut was_filtered = false;
    for process in &trace.processes {
        was_paused |= process.was_paused;
        was_filtered |= process.was_filtered;
    }
    if trace.bytes() > 0 && (has_window || selection.min_duration_ns > 0 || !selection.filter.is_empty()) {
        "no event passes --from, --to, --filter and --min-duration"
    } else if findings.lost > 0 || findings.damaged {
        // Other notes say where the events went.
        "no event is left to show"
    } else if !trace.sample_files.is_empty() && !was_paused && !was_filtered {
        "the program made no annotation, so the trace has only stack samples"
    } else if was_paused {
        "nothing was recorded: the program was paused, and may never have resumed"
    } else if was_filtered {
        "nothing was recorded: the program ran with a filter, which may have left everything out"
    } else {
        "nothing was recorded. The program may have met no annotation, or none that its filter admits. Rust needs \
         rangemark's `record` feature, GPU work needs --gpu, and a static or setuid program cannot \
         load the collector. RANGEMARK_LOG=debug and `rangemark doctor` say more"
    }
}

/// PyTorch sends oneDNN's tasks and the user's own ranges unasked, but not its operators.
fn lacks_pytorch_operators(trace: &Trace) -> bool {
    let mut is_python = false;
    for process in &trace.processes {
        is_python |= process.program.starts_with("python");
    }
    let mut is_pytorch = false;
    for name in &trace.names {
        if name.text.starts_with("aten::") {
            return false;
        }
        // PyTorch makes its domain when it is loaded, before the collector is; under Python, oneDNN stands for it.
        is_pytorch |= name.domain == "PyTorch" || (is_python && name.domain.starts_with("dnnl::"));
    }
    is_pytorch
}

/// Lists the names of the Rust ranges that seem to end as soon as they begin, in every row that has the name.
fn always_empty_names(trace: &Trace, rows: &[Row]) -> String {
    let mut ranges = Vec::new();
    let mut has_candidate = false;
    for row in rows {
        if row.source == Source::Rust && row.kind == Kind::Range {
            ranges.push(row);
            has_candidate |= looks_empty(row, UNOPTIMISED_EMPTY_NS);
        }
    }
    let mut list = String::new();
    if !has_candidate {
        return list;
    }
    let of_macros = names_of_macros(trace);
    let mut count = 0;
    for_each_equal(ranges.len(), &|a, b| str::cmp(&ranges[a].name, &ranges[b].name), &mut |namesakes| {
        let name = &*ranges[namesakes[0]].name;
        let limit_ns = if of_macros.binary_search(&name).is_ok() { EMPTY_NS } else { UNOPTIMISED_EMPTY_NS };
        for &index in namesakes {
            if !looks_empty(ranges[index], limit_ns) {
                return;
            }
        }
        if count < MAX_EMPTY_NAMES_SHOWN {
            list += &format!("{}`{}`", if count == 0 { "" } else { ", " }, shorten(name, 60));
        }
        count += 1;
    });
    if count > MAX_EMPTY_NAMES_SHOWN {
        list += &format!(", and {} more", units::count(count - MAX_EMPTY_NAMES_SHOWN));
    }
    list
}

fn looks_empty(row: &Row, limit_ns: u64) -> bool {
    let durations = &row.totals.durations;
    let is_leaf = durations.count() > 0 && row.totals.self_ns == durations.total();
    is_leaf && durations.min() < limit_ns && durations.percentile(90) < limit_ns
}

/// The texts of the names that have a site, in order.
fn names_of_macros(trace: &Trace) -> Vec<&str> {
    let mut texts = Vec::new();
    for name in &trace.names {
        if name.site.is_some() {
            texts.push(name.text.as_str());
        }
    }
    distinct(&texts)
}
