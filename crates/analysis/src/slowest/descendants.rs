//! Gathering all that a slow call has called, awaited or caused, on any thread.
//!
//! Each range that begins below a slow call gets a node, which points to its owner: its cause if it was linked, and
//! otherwise what it ran within. A task gets one at its first poll, and its polls stand for it. When a range ends its node
//! is dropped, unless it is long, was linked, leads to a node that is kept, or may yet cause something.

use rangemark_trace::{Event, Kind, NameId, Sink, ThreadId};
use rustc_hash::FxHashMap;

use super::call::SlowCall;

/// Past this many, only long ones are kept.
pub(super) const MAX_NODES: usize = 100_000;
/// A range is long if it takes this part of its slow call.
const LONG_PART: u64 = 50;

pub(super) struct Node {
    /// The id of another node, or 0.
    pub owner: u64,
    long_ns: u64,
    first_poll: Option<(ThreadId, u64)>,
    has_kept_child: bool,
    pub ended: Option<EndedNode>,
}

#[derive(Clone, Copy)]
pub(super) struct EndedNode {
    pub name: NameId,
    pub kind: Kind,
    pub thread: ThreadId,
    /// When its link was taken, if it was handed over.
    pub linked_ns: Option<u64>,
    /// For a task that was handed over, this is its first poll.
    pub start_ns: u64,
    pub end_ns: u64,
    pub busy_ns: u64,
    pub unfinished: bool,
    pub last_link_ns: Option<u64>,
    /// If not, it is only there to join others.
    pub is_piece: bool,
}

pub(super) struct DescendantSink {
    pub nodes: FxHashMap<u64, Node>,
    /// By the id of an open poll, that of its task.
    tasks_of_polls: FxHashMap<u64, u64>,
    pub has_overflowed: bool,
}

impl DescendantSink {
    pub fn new(calls: &[SlowCall]) -> Self {
        let nodes = calls.iter().map(|call| (call.id, Node::new(call.duration_ns / LONG_PART))).collect();
        Self { nodes, tasks_of_polls: FxHashMap::default(), has_overflowed: false }
    }

    /// The id of the node that an event belongs under.
    fn owner_of(&self, event: &Event<'_>) -> Option<u64> {
        let known = |id: u64| {
            let id = *self.tasks_of_polls.get(&id).unwrap_or(&id);
            self.nodes.contains_key(&id).then_some(id)
        };
        match event.linked_to() {
            Some(cause) => known(cause.id),
            None => known(event.parent).or_else(|| known(event.details.parent_task?)),
        }
    }

    /// A node keeps the first owner that it gets.
    fn attach(&mut self, id: u64, event: &Event<'_>) -> Option<&mut Node> {
        let Some(owner) = self.owner_of(event).filter(|&owner| owner != id) else {
            return self.nodes.get_mut(&id);
        };
        let long_ns = self.nodes[&owner].long_ns;
        let node = self.nodes.entry(id).or_insert(Node::new(long_ns));
        if node.owner == 0 {
            node.owner = owner;
        }
        Some(node)
    }

    fn end(&mut self, event: &Event<'_>) {
        let has_room = self.nodes.len() < MAX_NODES;
        let Some(node) = self.nodes.get_mut(&event.id) else { return };
        let is_long = event.duration_ns() >= node.long_ns;
        let is_handed_on = event.kind == Kind::Task || event.linked_to().is_some();
        let is_wanted = is_handed_on || event.details.last_link_ns.is_some();
        if !(is_long || node.has_kept_child || (is_wanted && has_room)) {
            self.has_overflowed |= is_wanted;
            self.nodes.remove(&event.id);
            return;
        }
        node.ended = Some(EndedNode::new(event, node.first_poll, is_long || is_handed_on));
        let owner = node.owner;
        if let Some(owner) = self.nodes.get_mut(&owner) {
            owner.has_kept_child = true;
        }
    }
}

impl Node {
    fn new(long_ns: u64) -> Self {
        Self { owner: 0, long_ns, first_poll: None, has_kept_child: false, ended: None }
    }
}

impl EndedNode {
    fn new(event: &Event<'_>, first_poll: Option<(ThreadId, u64)>, is_piece: bool) -> Self {
        let linked_ns = event.linked_to().map(|cause| cause.taken_ns);
        let mut start_ns = event.start_ns;
        if event.kind == Kind::Task && linked_ns.is_some() {
            start_ns = first_poll.map_or(start_ns, |(_, ns)| ns).clamp(event.start_ns, event.end_ns);
        }
        let busy_ns = match event.kind {
            Kind::Task => event.details.busy_ns,
            _ if event.measured.cpu => event.usage.cpu_ns,
            _ => event.duration_ns(),
        };
        Self {
            name: event.name,
            kind: event.kind,
            thread: first_poll.map_or(event.thread, |(thread, _)| thread),
            linked_ns,
            start_ns,
            end_ns: event.end_ns,
            busy_ns,
            unfinished: event.unfinished,
            last_link_ns: event.details.last_link_ns,
            is_piece,
        }
    }
}

impl Sink for DescendantSink {
    const NESTED: bool = true;

    fn begin(&mut self, range: &Event<'_>) {
        let Some(task) = range.details.task else {
            self.attach(range.id, range);
            return;
        };
        if let Some(node) = self.attach(task, range) {
            node.first_poll.get_or_insert((range.thread, range.start_ns));
            self.tasks_of_polls.insert(range.id, task);
        }
    }

    fn event(&mut self, event: &Event<'_>) {
        if event.details.task.is_some() {
            self.tasks_of_polls.remove(&event.id);
        } else if event.stacked {
            self.end(event);
        } else if matches!(event.kind, Kind::Range | Kind::Task) {
            self.attach(event.id, event);
            self.end(event);
        }
    }
}
