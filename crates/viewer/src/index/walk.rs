//! Going down the trees, and decoding their runs.

use std::collections::BTreeMap;

use anyhow::Result;
use rangemark_trace::{Event, Sink, ThreadId, Trace};
use rustc_hash::FxHashMap;
use zerocopy::{FromZeros, IntoBytes};

use super::event::LaneEvent;
use super::node::{NODES, Node, RUN};
use super::tracks::{LaneId, TimelineIndex, Tree};

pub(super) trait Visitor: Send {
    /// Whether to go below a node.
    fn enters(&mut self, lane: LaneId, node: &Node) -> bool;
    /// `facts` are encoded, and empty for an event of a run.
    fn event(&mut self, lane: LaneId, event: &LaneEvent, facts: &[u8]);
}

/// Runs that are to be decoded. Many share a block, so they are gathered first.
#[derive(Default)]
pub(super) struct PendingRuns {
    by_thread: BTreeMap<ThreadId, Vec<(LaneId, Node)>>,
    pub count: usize,
}

impl TimelineIndex {
    /// Visits the nodes of some lanes, and the events below those that the visitor enters, in no set order.
    pub(super) fn walk(&self, trace: &Trace, lanes: &[LaneId], visitor: &mut impl Visitor) -> Result<()> {
        let mut runs = PendingRuns::default();
        let mut stack = Vec::new();
        for &lane in lanes {
            for tree in self.trees(lane) {
                stack.push(tree.root);
                while let Some(node) = stack.pop() {
                    if visitor.enters(lane, &node) {
                        self.open(lane, tree, &node, &mut stack, &mut runs, visitor)?;
                    }
                }
            }
        }
        self.decode(trace, runs, visitor)
    }

    /// Puts what is below a node into `children`, with the first one last, or into `runs`, or gives it to the visitor.
    pub(super) fn open(
        &self,
        lane: LaneId,
        tree: &Tree,
        node: &Node,
        children: &mut Vec<Node>,
        runs: &mut PendingRuns,
        visitor: &mut impl Visitor,
    ) -> Result<()> {
        match (node.content, tree.runs_of) {
            (NODES, _) => {
                let first = children.len();
                children.resize(first + node.length as usize / size_of::<Node>(), Node::new_zeroed());
                self.pages[tree.pages].read(node.place, children[first..].as_mut_bytes())?;
                children[first..].reverse();
            }
            (RUN, Some(thread)) => {
                runs.by_thread.entry(thread).or_default().push((lane, *node));
                runs.count += 1;
            }
            _ => {
                let mut page = vec![0; node.length as usize];
                self.pages[tree.pages].read(node.place, &mut page)?;
                let mut rest = &page[..];
                while !rest.is_empty() {
                    let ((event, facts), after) = postcard::take_from_bytes::<(LaneEvent, &[u8])>(rest)?;
                    visitor.event(lane, &event, facts);
                    rest = after;
                }
            }
        }
        Ok(())
    }

    pub(super) fn decode(&self, trace: &Trace, runs: PendingRuns, visitor: &mut impl Visitor) -> Result<()> {
        for (thread, runs) in runs.by_thread {
            let mut windows: Vec<_> = runs.iter().map(|(_, run)| (run.start_ns, run.end_ns)).collect();
            windows.sort_unstable();
            let by_first_id =
                runs.iter().map(|&(lane, run)| (run.place, OpenRun { lane, left: run.count })).collect();
            let mut sink = RunSink { by_first_id, by_depth: Vec::new(), visitor };
            self.reader.read(trace, thread, &windows, &mut sink)?;
        }
        Ok(())
    }
}

#[derive(Clone, Copy)]
struct OpenRun {
    lane: LaneId,
    /// How many of its ranges are still to come.
    left: u64,
}

/// Picks the ranges of some runs out of their blocks.
struct RunSink<'a, V> {
    by_first_id: FxHashMap<u64, OpenRun>,
    by_depth: Vec<OpenRun>,
    visitor: &'a mut V,
}

impl<V: Visitor> Sink for RunSink<'_, V> {
    #[inline(always)]
    fn event(&mut self, event: &Event<'_>) {
        if !event.stacked {
            return;
        }
        let depth = event.depth as usize;
        if self.by_depth.get(depth).is_none_or(|run| run.left == 0) {
            let Some(&run) = self.by_first_id.get(&event.id) else { return };
            self.by_depth.resize(self.by_depth.len().max(depth + 1), OpenRun { left: 0, ..run });
            self.by_depth[depth] = run;
        }
        let run = &mut self.by_depth[depth];
        run.left -= 1;
        self.visitor.event(run.lane, &LaneEvent::of(event), &[]);
    }
}
