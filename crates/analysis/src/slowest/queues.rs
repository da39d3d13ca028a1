//! The third reading: what a call was queued behind.
//!
//! That is whatever the thread that at last took the work up was inside in the meantime: the innermost name that covers
//! half of the wait. An async worker holds no thread while it waits, so failing that, it is the tasks that ended during the wait:
//! those of the same name, or one linked task that lasted for half of it.

use std::collections::BTreeMap;

use anyhow::Result;
use rangemark_trace::chunks::ExportInput;
use rangemark_trace::{Event, Kind, NameId, Sink, ThreadId, Trace};

use super::call::{Blocker, SlowCall};

/// A wait is explained if it takes this part of its call.
const NOTABLE_PART: u64 = 10;

/// The longest time in a queue on one call's chain.
struct Wait {
    call: usize,
    piece: usize,
    thread: ThreadId,
    name: NameId,
    from_ns: u64,
    to_ns: u64,
}

/// The events of one name and depth during a wait.
#[derive(Default)]
struct Overlap {
    ns: u64,
    /// The most that one of them adds to that, its id or its task's, and that of its cause.
    largest: (u64, u64, Option<u64>),
}

/// Gives the pieces their [`Blocker`]s.
pub(super) fn explain(calls: &mut [SlowCall], input: ExportInput<'_>) -> Result<()> {
    let waits: Vec<_> =
        calls.iter().enumerate().filter_map(|(index, call)| longest_wait(index, call)).collect();
    if waits.is_empty() {
        return Ok(());
    }
    let new_sink = || OverlapSink { trace: input.trace, waits: &waits, overlaps: BTreeMap::new() };
    let sinks = input.trace.read_with_progress(input.selection, input.progress, new_sink)?.sinks;
    // They come in order of depth, so the innermost is set last.
    for ((wait, _, name), overlap) in sinks.into_iter().flat_map(|sink| sink.overlaps) {
        let Wait { call, piece, from_ns, to_ns, .. } = waits[wait];
        if overlap.ns < (to_ns - from_ns) / 2 {
            continue;
        }
        let (largest_ns, id, cause) = overlap.largest;
        let listed = calls
            .iter()
            .find(|call| call.pieces.iter().any(|piece| piece.id == Some(id)))
            .map(|call| call.id);
        let behind = &mut calls[call].pieces[piece].behind;
        let of_outer = behind.as_ref().and_then(|outer| outer.call);
        let call = listed.or(cause).filter(|_| largest_ns >= overlap.ns / 2).or(of_outer);
        *behind = Some(Blocker { name: input.trace.name(name).text.clone(), ns: overlap.ns, call });
    }
    Ok(())
}

fn longest_wait(index: usize, call: &SlowCall) -> Option<Wait> {
    let on_chain = call.pieces.iter().enumerate().filter(|(_, piece)| piece.chain_ns.is_some());
    let (piece, longest) = on_chain.max_by_key(|(_, piece)| piece.queued_ns)?;
    let wait = Wait {
        call: index,
        piece,
        thread: longest.thread?,
        name: longest.name_id,
        from_ns: longest.ready_ns(),
        to_ns: longest.start_ns,
    };
    (longest.queued_ns? > call.duration_ns / NOTABLE_PART).then_some(wait)
}

struct OverlapSink<'a> {
    trace: &'a Trace,
    waits: &'a [Wait],
    /// By wait, depth and name. Tasks have no depth.
    overlaps: BTreeMap<(usize, Option<u32>, NameId), Overlap>,
}

impl Sink for OverlapSink<'_> {
    fn event(&mut self, event: &Event<'_>) {
        for (index, wait) in self.waits.iter().enumerate() {
            // A range that lasts beyond the wait is the worker's loop, which held nothing up.
            if event.end_ns <= wait.from_ns || event.end_ns > wait.to_ns {
                continue;
            }
            let ns = event.end_ns - event.start_ns.max(wait.from_ns);
            let is_in_the_way = match event.kind {
                Kind::Task if event.name == wait.name => true,
                Kind::Task => event.linked_to().is_some() && ns > (wait.to_ns - wait.from_ns) / 2,
                _ => event.stacked && event.thread == wait.thread,
            };
            if is_in_the_way
                && self.trace.thread(event.thread).process == self.trace.thread(wait.thread).process
            {
                let overlap = self
                    .overlaps
                    .entry((index, event.stacked.then_some(event.depth), event.name))
                    .or_default();
                overlap.ns = overlap.ns.saturating_add(ns);
                let cause = event.linked_to().map(|cause| cause.id);
                overlap.largest = overlap.largest.max((ns, event.details.task.unwrap_or(event.id), cause));
            }
        }
    }
}
