//! Folded stacks, as flame graph tools read them: a path and its self time in nanoseconds on each line.

use std::collections::{BTreeMap, HashMap};
use std::io;

use rangemark_trace::chunks::Input;
use rangemark_trace::text::{namesakes, printable};
use rangemark_trace::{Event, Findings, Kind, Name, NameId, Sink, Site};

use crate::Out;

/// The first nodes of every tree. Device time has its own root, since it passes beside the host's.
const HOST: usize = 0;
const DEVICE: usize = 1;

/// Writes the ranges, calls, kernels and copies.
pub fn write(input: Input<'_>, out: Out<'_>) -> io::Result<Findings> {
    let frames = frames(&input.trace.names);
    let mut lines = BTreeMap::<String, u64>::new();
    let new = || Tree {
        nodes: vec![Node::default(); 2],
        children: HashMap::new(),
        stacks: vec![Vec::new(); input.trace.threads.len()],
    };
    let findings = input.read(new, |tree| {
        for (index, node) in tree.nodes.iter().enumerate().filter(|(_, node)| node.self_ns > 0) {
            let total = lines.entry(tree.path(index, &frames)).or_default();
            *total = total.saturating_add(node.self_ns);
        }
        Ok(())
    })?;
    lines.iter().try_for_each(|(path, ns)| writeln!(out, "{path} {ns}"))?;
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
    fn child(&mut self, parent: usize, name: NameId) -> usize {
        *self.children.entry((parent, name)).or_insert_with(|| {
            self.nodes.push(Node { parent, name, self_ns: 0 });
            self.nodes.len() - 1
        })
    }

    fn path(&self, mut node: usize, frames: &[String]) -> String {
        let mut path = Vec::new();
        while node > DEVICE {
            path.push(frames[self.nodes[node].name.0 as usize].as_str());
            node = self.nodes[node].parent;
        }
        path.extend((node == DEVICE).then_some("[device]"));
        path.reverse();
        path.join(";")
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
