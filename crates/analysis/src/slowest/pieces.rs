//! From the nodes below a slow call to its pieces.

use rangemark_trace::{Kind, Trace};
use rustc_hash::{FxHashMap, FxHashSet};

use super::call::{Piece, SlowCall};
use super::chain;
use super::descendants::{DescendantSink, EndedNode};

/// Work that keeps handing itself on would have no end.
const MAX_DEPTH: usize = 256;
const NOT_BEGUN: &str = "(linked work that has not begun)";

/// Gives pieces to each of the calls that this sink has read, unless it has only called.
pub(super) fn add_to(calls: &mut [SlowCall], sink: &DescendantSink, trace: &Trace) {
    let mut owned = FxHashMap::<u64, Vec<(u64, EndedNode)>>::default();
    for (&id, node) in &sink.nodes {
        if let Some(ended) = node.ended {
            owned.entry(node.owner).or_default().push((id, ended));
        }
    }
    for siblings in owned.values_mut() {
        siblings.sort_by_key(|&(id, node)| (node.linked_ns.unwrap_or(node.start_ns), node.start_ns, id));
    }
    for call in calls {
        let Some(root) = sink.nodes.get(&call.id).and_then(|node| node.ended) else { continue };
        let mut pieces = list(call, root, &owned, trace);
        if pieces.iter().skip(1).any(|piece| piece.kind == Kind::Task.as_str() || piece.queued_ns.is_some()) {
            chain::mark(&mut pieces);
            call.pieces = pieces;
        }
    }
}

/// Depth first, from the call itself.
fn list(
    call: &SlowCall,
    mut root: EndedNode,
    owned: &FxHashMap<u64, Vec<(u64, EndedNode)>>,
    trace: &Trace,
) -> Vec<Piece> {
    // The time before the call began is not the call's.
    root.linked_ns = root.linked_ns.map(|_| call.start_ns).filter(|&ns| ns < root.start_ns);
    let mut pieces = Vec::new();
    let mut used_links = FxHashSet::default();
    let mut last_link = None;
    let mut pending = vec![(call.id, root, None, 1)];
    while let Some((id, node, mut parent, depth)) = pending.pop() {
        if node.is_piece {
            let mut piece = piece(id, &node, parent, trace);
            // Later work under one link has waited for the earlier, and not in a queue.
            piece.queued_ns =
                node.linked_ns.filter(|&ns| used_links.insert(ns)).map(|ns| node.start_ns.saturating_sub(ns));
            parent = Some(pieces.len());
            pieces.push(piece);
        }
        last_link = last_link.max(node.last_link_ns.map(|ns| (ns, parent)));
        let children = owned.get(&id).filter(|_| depth < MAX_DEPTH).into_iter().flatten().rev();
        // Two tasks may each follow from the other.
        pending.extend(
            children
                .filter(|(child, _)| *child != call.id)
                .map(|&(child, node)| (child, node, parent, depth + 1)),
        );
    }
    if let Some((ns, parent)) = last_link.filter(|(ns, _)| root.unfinished && !used_links.contains(ns)) {
        let (start_ns, queued_ns) = (root.end_ns, Some(root.end_ns.saturating_sub(ns)));
        let (name, kind) = (NOT_BEGUN.into(), "link");
        pieces.push(Piece { name, kind, parent, start_ns, queued_ns, unfinished: true, ..Piece::default() });
    }
    pieces
}

fn piece(id: u64, node: &EndedNode, parent: Option<usize>, trace: &Trace) -> Piece {
    let duration_ns = node.end_ns - node.start_ns;
    Piece {
        name: trace.name(node.name).text.clone(),
        name_id: node.name,
        kind: node.kind.as_str(),
        id: Some(id),
        parent,
        thread: Some(node.thread),
        tid: Some(trace.thread(node.thread).tid),
        start_ns: node.start_ns,
        duration_ns,
        busy_ns: node.busy_ns,
        waiting_ns: duration_ns.saturating_sub(node.busy_ns),
        unfinished: node.unfinished,
        ..Piece::default()
    }
}
