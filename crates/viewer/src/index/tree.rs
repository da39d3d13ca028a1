//! Building a tree from the left, with only its right edge in memory.
//!
//! Leaves may come in any order, since each node has the bounds of all below it. Queries are quick if they come roughly in
//! order of time.

use rangemark_trace::Event;
use zerocopy::IntoBytes;

use super::event::{Facts, LaneEvent};
use super::node::{EVENTS, NODES, Node};
use super::pages::PageFile;

const FAN_OUT: usize = 16;

/// An event as a page has it.
#[derive(Clone, Default)]
pub struct EncodedEvent {
    pub id: u64,
    pub node: Node,
    bytes: Vec<u8>,
}

/// Keeps its buffers from one event to the next.
#[derive(Default)]
pub struct EventEncoder {
    facts: Vec<u8>,
    latest: EncodedEvent,
}

impl EventEncoder {
    pub fn encode(&mut self, event: &Event<'_>) -> &EncodedEvent {
        let entry = LaneEvent::of(event);
        overwrite(&mut self.facts, &Facts::of(event));
        overwrite(&mut self.latest.bytes, &(entry, &self.facts[..]));
        self.latest.id = entry.id;
        self.latest.node = Node::of(&entry);
        &self.latest
    }
}

#[derive(Default)]
pub struct TreeBuilder {
    /// By height: the nodes that have no parent yet.
    levels: Vec<Vec<Node>>,
    /// The events that have no leaf yet, and their sum.
    events: Vec<u8>,
    leaf: Node,
}

impl TreeBuilder {
    pub fn add_event(&mut self, event: &EncodedEvent, pages: &mut PageFile) {
        self.events.extend_from_slice(&event.bytes);
        self.leaf.merge(&event.node);
        if self.leaf.count == FAN_OUT as u64 {
            self.end_leaf(pages);
        }
    }

    fn end_leaf(&mut self, pages: &mut PageFile) {
        let leaf = std::mem::take(&mut self.leaf);
        let (place, length) = (pages.append(&self.events), self.events.len() as u32);
        self.events.clear();
        self.add_node(0, Node { content: EVENTS, place, length, ..leaf }, pages);
    }

    pub fn add_node(&mut self, height: usize, node: Node, pages: &mut PageFile) {
        if height == self.levels.len() {
            self.levels.push(Vec::new());
        }
        self.levels[height].push(node);
        if self.levels[height].len() == FAN_OUT {
            self.end_page(height, pages);
        }
    }

    fn end_page(&mut self, height: usize, pages: &mut PageFile) {
        let mut parent = Node::default();
        for child in &self.levels[height] {
            parent.merge(child);
        }
        let page = self.levels[height].as_bytes();
        let parent = Node { content: NODES, place: pages.append(page), length: page.len() as u32, ..parent };
        self.levels[height].clear();
        self.add_node(height + 1, parent, pages);
    }

    /// Gives the root, unless the tree is empty.
    pub fn finish(mut self, pages: &mut PageFile) -> Option<Node> {
        if self.leaf.count > 0 {
            self.end_leaf(pages);
        }
        let mut height = 0;
        while height + 1 < self.levels.len() || self.levels.get(height)?.len() > 1 {
            if !self.levels[height].is_empty() {
                self.end_page(height, pages);
            }
            height += 1;
        }
        self.levels[height].pop()
    }
}

fn overwrite(bytes: &mut Vec<u8>, value: &impl serde::Serialize) {
    bytes.clear();
    postcard::to_io(value, bytes).expect("a vector takes any value");
}
