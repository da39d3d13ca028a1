//! The calls to a GPU runtime that held the host up, by the range that made them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rangemark_trace::{Event, NameId, Trace};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::names::{NO_RANGE, NameMeanings};

/// Any call that takes this long has blocked: a launch into a full queue, an allocation, or a copy from pageable memory
/// that is asynchronous only in name. A launch that does not takes a tenth of it.
const MIN_BLOCKING_NS: u64 = 50_000;

#[derive(Serialize)]
pub(super) struct BlockingCall {
    pub range: String,
    pub call: String,
    pub calls: u64,
    pub ns: u64,
}

#[derive(Default)]
struct CallTotals {
    calls: u64,
    ns: u64,
}

/// By the range and the call.
#[derive(Default)]
pub(super) struct BlockingCalls(FxHashMap<(Option<NameId>, NameId), CallTotals>);

impl BlockingCalls {
    /// A call within another, such as HSA's within HIP's, is part of that. A launch that no range is around
    /// goes to that of the thread for which it seems to have been made.
    pub fn add(&mut self, trace: &Trace, meanings: &NameMeanings, call: &Event<'_>) {
        let range = if call.parent == 0 {
            call.details.inferred_ancestors.last().copied()
        } else {
            Some(call.parent_name)
        };
        let is_inner = range.is_some_and(|name| trace.name(name).source.is_gpu_runtime());
        if !is_inner && (meanings.is_wait(call.name) || call.duration_ns() >= MIN_BLOCKING_NS) {
            let totals = self.0.entry((range, call.name)).or_default();
            totals.calls += 1;
            totals.ns = totals.ns.saturating_add(call.duration_ns());
        }
    }

    /// The rows of all cores, the longest first.
    pub fn rows(parts: &[Self], trace: &Trace) -> Vec<BlockingCall> {
        let mut by_text = BTreeMap::<_, CallTotals>::new();
        for (&(range, call), part) in parts.iter().flat_map(|part| &part.0) {
            let range = range.map_or(NO_RANGE, |range| &trace.name(range).text);
            let totals = by_text.entry((range, &trace.name(call).text)).or_default();
            totals.calls += part.calls;
            totals.ns = totals.ns.saturating_add(part.ns);
        }
        let mut rows = Vec::new();
        for ((range, call), CallTotals { calls, ns }) in by_text {
            rows.push(BlockingCall { range: range.into(), call: call.clone(), calls, ns });
        }
        rows.sort_by_key(|row| Reverse(row.ns));
        rows
    }
}
