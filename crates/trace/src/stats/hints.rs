//! Advice for the usual reasons that a trace is not what its user expected.

use std::collections::HashSet;

use super::Row;
use crate::order::grouped;
use crate::text::{shorten, units};
use crate::{Kind, Selection, Source, Trace};

/// An optimised begin and end with nothing between them stay under this.
const EMPTY_NS: u64 = 250;
/// And unoptimised ones under this, which would be too eager for the small functions that macros time.
const UNOPTIMISED_EMPTY_NS: u64 = 750;

/// Every hint that applies. If `is_lossy`, other notes say where events went.
pub(super) fn all(
    trace: &Trace,
    selection: &Selection,
    rows: &[Row],
    is_lossy: bool,
) -> impl Iterator<Item = String> {
    let nothing = rows.is_empty().then(|| why_empty(trace, selection, is_lossy).into());
    [nothing, pytorch_without_operators(trace), always_empty(trace, rows)].into_iter().flatten()
}

fn why_empty(trace: &Trace, selection: &Selection, is_lossy: bool) -> &'static str {
    let has_window = selection.from_ns.or(selection.to_ns).is_some();
    if trace.bytes() > 0 && (has_window || selection.min_duration_ns > 0 || !selection.filter.is_empty()) {
        "no event passes --from, --to, --filter and --min-duration"
    } else if is_lossy {
        "no event is left to show"
    } else if trace.processes.iter().any(|process| process.was_paused) {
        "nothing was recorded: the program was paused, and may never have resumed"
    } else if trace.processes.iter().any(|process| process.was_filtered) {
        "nothing was recorded: the program ran with a filter, which may have left everything out"
    } else {
        "nothing was recorded. The program may have met no annotation, or none that its filter admits. Rust needs \
         rangemark's `record` feature, GPU work needs --level-zero or --hip, and a static or setuid program cannot \
         load the collector. RANGEMARK_LOG=debug and `rangemark doctor` say more"
    }
}

/// PyTorch sends oneDNN's tasks and the user's own ranges unasked, but not its operators.
fn pytorch_without_operators(trace: &Trace) -> Option<String> {
    // PyTorch makes its domain when it is loaded, before the collector is; under Python, oneDNN stands for it.
    let is_python = trace.processes.iter().any(|process| process.program.starts_with("python"));
    let is_pytorch = trace
        .names
        .iter()
        .any(|name| name.domain == "PyTorch" || (is_python && name.domain.starts_with("dnnl::")));
    let advice = "this trace has no PyTorch operators; to record them, run the model inside \
                  `with torch.autograd.profiler.emit_itt():`";
    (is_pytorch && !trace.names.iter().any(|name| name.text.starts_with("aten::"))).then(|| advice.into())
}

fn always_empty(trace: &Trace, rows: &[Row]) -> Option<String> {
    let of_macros = trace.names.iter().filter(|name| name.site.is_some());
    let of_macros: HashSet<_> = of_macros.map(|name| &*name.text).collect();
    let looks_empty = |Row { name, totals, .. }: &&Row| {
        let limit = if of_macros.contains(&**name) { EMPTY_NS } else { UNOPTIMISED_EMPTY_NS };
        let durations = &totals.durations;
        let is_leaf = totals.calls() > 0 && totals.self_ns == durations.total();
        is_leaf && durations.min() < limit && durations.percentile(90) < limit
    };
    let ranges = rows.iter().filter(|row| (row.source, row.kind) == (Source::Rust, Kind::Range));
    let mut is_empty = grouped(ranges.collect(), |&row| &row.name);
    is_empty.retain(|same_name| same_name.iter().all(looks_empty));
    let mut shown: Vec<_> =
        is_empty.iter().take(3).map(|rows| format!("`{}`", shorten(&rows[0].name, 60))).collect();
    shown.extend(
        (is_empty.len() > 3).then(|| format!("and {} more", units::count(is_empty.len() as u64 - 3))),
    );
    let advice = "`let _ = range(..)` ends a range at once; name the guard, or use `scope!`";
    (!shown.is_empty()).then(|| format!("always empty, or nearly: {}. {advice}", shown.join(", ")))
}
