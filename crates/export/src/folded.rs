//! Folded stacks, as flame graph tools read them: a path and its self time in nanoseconds on each line.

use std::collections::HashMap;
use std::io;

use rangemark_trace::chunks::Input;
use rangemark_trace::text::{namesakes, printable};
use rangemark_trace::{Event, Findings, Kind, Name, NameId, Sink, Site};

use crate::Out;

/// The first nodes of every tree. Device time has its own root, since it passes beside the host's.
const HOST: usize = 0;
const DEVICE: usize = 1;
const ROOTS: usize = 2;

/// Writes the ranges, calls, kernels and copies.
pub fn write(input: Input<'_>, out: Out<'_>) -> io::Result<Findings> {
    let frames = frames(&input.trace.names);
    let mut first_with = HashMap::new();
    // Names that are written alike share their lines.
    let alike: Vec<_> =
        frames.iter().zip(0..).map(|(frame, id)| *first_with.entry(frame).or_insert(NameId(id))).collect();
    let mut all = Tree::new(0);
    let findings = input.read(
        || Tree::new(input.trace.threads.len()),
        |tree| {
            all.merge(tree, &alike);
            Ok(())
        },
    )?;
    all.write(&frames, out)?;
    Ok(findings)
}

/// By name. One that stands in several modules gets its module in front.
fn frames(names: &[Name]) -> Vec<String> {
    let modules = names.iter().filter_map(|name| Some((name.text.as_str(), name.site.as_ref()?.module()?)));
    let namesakes = namesakes(modules);
    let frame_of = |name: &Name| match name.site.as_ref().and_then(Site::module) {
        Some(module) if namesakes.contains(name.text.as_str()) => frame(&format!("{module}::{}", name.text)),
        _ => frame(&name.text),
    };
    names.iter().map(frame_of).collect()
}

/// The format has no escapes. Its readers split at `;`, skip lines that start with `#`, and take a number at
/// the end of a name for a second count unless the space before it is a no-break one.
fn frame(name: &str) -> String {
    let name = printable(name).trim().replace(';', "\\x3b");
    let name = name.strip_prefix('#').map_or(name.clone(), |rest| format!("\\x23{rest}"));
    match name.rsplit_once(' ') {
        Some((text, last)) if last.bytes().all(|byte| b"+.0123456789".contains(&byte)) => {
            format!("{text}\u{a0}{last}")
        }
        _ if name.is_empty() => "(no name)".into(),
        _ => name,
    }
}

#[derive(Clone, Default)]
struct Node {
    parent: usize,
    name: NameId,
    self_ns: u64,
}

struct Tree {
    nodes: Vec<Node>,
    children: HashMap<(usize, NameId), usize>,
    /// By thread: the id and node of each open range.
    stacks: Vec<Vec<(u64, usize)>>,
}

impl Tree {
    fn new(threads: usize) -> Self {
        Self {
            nodes: vec![Node::default(); ROOTS],
            children: HashMap::new(),
            stacks: vec![Vec::new(); threads],
        }
    }

    fn child(&mut self, parent: usize, name: NameId) -> usize {
        *self.children.entry((parent, name)).or_insert_with(|| {
            self.nodes.push(Node { parent, name, self_ns: 0 });
            self.nodes.len() - 1
        })
    }

    /// Adds another core's nodes, each under the name that `alike` has for its own.
    fn merge(&mut self, other: Self, alike: &[NameId]) {
        drop(other.children);
        let mut ours = vec![HOST, DEVICE];
        for theirs in &other.nodes[ROOTS..] {
            let node = self.child(ours[theirs.parent], alike[theirs.name.0 as usize]);
            self.nodes[node].self_ns = self.nodes[node].self_ns.saturating_add(theirs.self_ns);
            ours.push(node);
        }
    }

    /// Depth first, and siblings by name. Only one line is held, since all of them may be far larger than the tree.
    fn write(&self, frames: &[String], out: Out<'_>) -> io::Result<()> {
        let mut sorted: Vec<_> = (ROOTS..self.nodes.len()).collect();
        sorted.sort_unstable_by_key(|&node| {
            (self.nodes[node].parent, &frames[self.nodes[node].name.0 as usize])
        });
        let mut children = vec![&[][..]; self.nodes.len()];
        for siblings in sorted.chunk_by(|&a, &b| self.nodes[a].parent == self.nodes[b].parent) {
            children[self.nodes[siblings[0]].parent] = siblings;
        }
        for (root, prefix) in [(DEVICE, "[device];"), (HOST, "")] {
            let mut path = String::from(prefix);
            // Each node with the length of the path above it.
            let mut pending: Vec<_> = children[root].iter().rev().map(|&node| (node, path.len())).collect();
            while let Some((node, above)) = pending.pop() {
                let Node { name, self_ns, .. } = self.nodes[node];
                path.truncate(above);
                path += &frames[name.0 as usize];
                if self_ns > 0 {
                    writeln!(out, "{path} {self_ns}")?;
                }
                path.push(';');
                pending.extend(children[node].iter().rev().map(|&child| (child, path.len())));
            }
        }
        Ok(())
    }
}

impl Sink for Tree {
    const NESTED: bool = true;

    fn begin(&mut self, range: &Event<'_>) {
        let thread = range.thread.0 as usize;
        let (id, mut parent) = self.stacks[thread].last().copied().unwrap_or((0, HOST));
        if range.parent != id && range.parent != 0 {
            // Its parent is not stacked.
            parent = self.child(parent, range.parent_name);
        }
        let node = self.child(parent, range.name);
        self.stacks[thread].push((range.id, node));
    }

    fn event(&mut self, event: &Event<'_>) {
        let mut under = |root| {
            event
                .details
                .ancestors
                .iter()
                .chain([&event.name])
                .fold(root, |parent, &name| self.child(parent, name))
        };
        let node = match event.kind {
            _ if event.stacked => self.stacks[event.thread.0 as usize].pop().map_or(HOST, |open| open.1),
            Kind::Range | Kind::Api => under(HOST),
            Kind::Kernel | Kind::Copy => under(DEVICE),
            _ => return,
        };
        self.nodes[node].self_ns = self.nodes[node].self_ns.saturating_add(event.self_ns);
    }
}
