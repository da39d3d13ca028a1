//! Folded stacks, as flame graph tools read them: a path and its self time in nanoseconds on each line.
//!
//! Each sink adds up self times in a tree of names. The trees are merged, and then written depth first. Sampled
//! functions get names after the trace's, and take their time from the self time of the range that they ran in.

use std::collections::BTreeMap;
use std::io::{self, Write};

use rangemark_analysis::profile::{OUTSIDE_ANY_RANGE, Profile};
use rangemark_trace::chunks::ExportInput;
use rangemark_trace::text::printable;
use rangemark_trace::{Event, Findings, Kind, Name, NameId, Sink, Trace};
use rustc_hash::{FxHashMap, FxHashSet};

/// The first nodes of every tree. Device time has its own root, since it passes beside the host's.
const HOST_ROOT: usize = 0;
const DEVICE_ROOT: usize = 1;
const ROOTS: usize = 2;

/// Writes the ranges, calls, kernels and copies, and the sampled functions under them.
pub fn write(
    input: ExportInput<'_>,
    profile: Option<&Profile<'_>>,
    out: &mut dyn Write,
) -> io::Result<Findings> {
    let mut frames = frames(&input.trace.names);
    if let Some(profile) = profile {
        frames.push(OUTSIDE_ANY_RANGE.into());
        frames.extend(profile.samples.functions().iter().map(|function| escape(&function.name)));
    }
    // Names that are written alike share their lines, under the first of them.
    let mut first_with_frame = FxHashMap::default();
    let mut canonical = Vec::with_capacity(frames.len());
    for (index, frame) in frames.iter().enumerate() {
        canonical.push(*first_with_frame.entry(frame).or_insert(NameId(index as u32)));
    }
    let mut merged = FrameTree::new();
    let mut findings = input.read(
        || FoldedSink { tree: FrameTree::new(), stacks: vec![Vec::new(); input.trace.threads.len()] },
        |sink| {
            merged.merge(sink.tree, &canonical);
            Ok(())
        },
    )?;
    if let Some(profile) = profile {
        merged.add_samples(profile, &canonical, input.trace);
        findings.notes.extend_from_slice(&profile.samples.notes);
    }
    merged.write(&frames, out)?;
    Ok(findings)
}

/// How each name is written. One that stands in several modules gets its module in front.
fn frames(names: &[Name]) -> Vec<String> {
    fn module(name: &Name) -> Option<&str> {
        name.site.as_ref()?.module()
    }
    let mut first_module = FxHashMap::default();
    let mut in_several_modules = FxHashSet::default();
    for name in names {
        let Some(module) = module(name) else { continue };
        if *first_module.entry(&name.text).or_insert(module) != module {
            in_several_modules.insert(name.text.as_str());
        }
    }
    let frame = |name: &Name| match module(name) {
        Some(module) if in_several_modules.contains(name.text.as_str()) => {
            escape(&format!("{module}::{}", name.text))
        }
        _ => escape(&name.text),
    };
    names.iter().map(frame).collect()
}

/// The format has no escapes. Its readers split at `;`, skip lines that start with `#`, and take a number at
/// the end of a name for a second count unless the space before it is a no-break one.
fn escape(name: &str) -> String {
    let mut name = printable(name).trim().replace(';', "\\x3b");
    if name.is_empty() {
        return "(no name)".into();
    }
    if name.starts_with('#') {
        name.replace_range(..1, "\\x23");
    }
    match name.rsplit_once(' ') {
        Some((text, last)) if last.bytes().all(|byte| b"+.0123456789".contains(&byte)) => {
            format!("{text}\u{a0}{last}")
        }
        _ => name,
    }
}

#[derive(Clone, Default)]
struct FrameNode {
    parent: usize,
    name: NameId,
    self_ns: u64,
}

struct FrameTree {
    /// A node comes after its parent.
    nodes: Vec<FrameNode>,
    by_parent_and_name: FxHashMap<(usize, NameId), usize>,
}

impl FrameTree {
    fn new() -> Self {
        Self { nodes: vec![FrameNode::default(); ROOTS], by_parent_and_name: FxHashMap::default() }
    }

    /// Adds the child if it is new.
    fn child(&mut self, parent: usize, name: NameId) -> usize {
        *self.by_parent_and_name.entry((parent, name)).or_insert_with(|| {
            self.nodes.push(FrameNode { parent, name, self_ns: 0 });
            self.nodes.len() - 1
        })
    }

    /// The node of an event that is not on its thread's stack.
    fn descend(&mut self, root: usize, event: &Event<'_>) -> usize {
        let mut parent = root;
        for &ancestor in event.details.path() {
            parent = self.child(parent, ancestor);
        }
        self.child(parent, event.name)
    }

    fn add_time(&mut self, node: usize, self_ns: u64) {
        self.nodes[node].self_ns = self.nodes[node].self_ns.saturating_add(self_ns);
    }

    /// Adds another tree's nodes, each under the name that `canonical` has for its own.
    fn merge(&mut self, other: Self, canonical: &[NameId]) {
        drop(other.by_parent_and_name);
        let mut ours = vec![HOST_ROOT, DEVICE_ROOT];
        for theirs in &other.nodes[ROOTS..] {
            let node = self.child(ours[theirs.parent], canonical[theirs.name.0 as usize]);
            self.add_time(node, theirs.self_ns);
            ours.push(node);
        }
    }

    /// After the trace's names, `canonical` has the one for no range, and then those of the functions.
    fn add_samples(&mut self, profile: &Profile<'_>, canonical: &[NameId], trace: &Trace) {
        let outside = trace.names.len();
        let mut paths_of_node = BTreeMap::<usize, Vec<&[NameId]>>::new();
        for path in profile.paths() {
            let mut node =
                if path.is_empty() { self.child(HOST_ROOT, canonical[outside]) } else { HOST_ROOT };
            for name in path {
                node = self.child(node, canonical[name.0 as usize]);
            }
            paths_of_node.entry(node).or_default().push(path);
        }
        // A function may have the name of a range, so all of these are taken before any time is added.
        let self_times: Vec<_> = paths_of_node.keys().map(|&node| self.nodes[node].self_ns).collect();
        for ((range, paths), self_ns) in paths_of_node.into_iter().zip(self_times) {
            for branch in
                profile.branches(&paths, if paths[0].is_empty() { u64::MAX } else { self_ns }, trace)
            {
                self.nodes[range].self_ns = self.nodes[range].self_ns.saturating_sub(branch.ns);
                let mut node = range;
                for function in branch.functions {
                    node = self.child(node, canonical[outside + 1 + function.0 as usize]);
                }
                self.add_time(node, branch.ns);
            }
        }
    }

    /// Depth first, and siblings by name. Only one line is held, since all of them may be far larger than the tree.
    fn write(&self, frames: &[String], out: &mut dyn Write) -> io::Result<()> {
        let parent_of = |node: usize| self.nodes[node].parent;
        let frame_of = |node: usize| &frames[self.nodes[node].name.0 as usize];
        let mut sorted: Vec<_> = (ROOTS..self.nodes.len()).collect();
        sorted.sort_unstable_by_key(|&node| (parent_of(node), frame_of(node)));
        let mut children = vec![&[][..]; self.nodes.len()];
        for siblings in sorted.chunk_by(|&a, &b| parent_of(a) == parent_of(b)) {
            children[parent_of(siblings[0])] = siblings;
        }
        for (root, prefix) in [(DEVICE_ROOT, "[device];"), (HOST_ROOT, "")] {
            let mut path = String::from(prefix);
            let mut pending: Vec<_> = children[root].iter().rev().map(|&node| (node, path.len())).collect();
            while let Some((node, parent_path_len)) = pending.pop() {
                path.truncate(parent_path_len);
                path += frame_of(node);
                let self_ns = self.nodes[node].self_ns;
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

#[derive(Clone, Copy)]
struct OpenFrame {
    event_id: u64,
    node: usize,
}

const NO_RANGE: OpenFrame = OpenFrame { event_id: 0, node: HOST_ROOT };

struct FoldedSink {
    tree: FrameTree,
    /// By thread, the ranges that are open.
    stacks: Vec<Vec<OpenFrame>>,
}

impl Sink for FoldedSink {
    const NESTED: bool = true;

    fn begin(&mut self, range: &Event<'_>) {
        let stack = &mut self.stacks[range.thread.0 as usize];
        let innermost = stack.last().unwrap_or(&NO_RANGE);
        let mut parent = innermost.node;
        let has_unstacked_parent = range.parent != innermost.event_id && range.parent != 0;
        if let Some(cause) = range.linked_to() {
            parent = cause.path.iter().fold(HOST_ROOT, |parent, &name| self.tree.child(parent, name));
        } else if has_unstacked_parent {
            parent = self.tree.child(parent, range.parent_name);
        }
        stack.push(OpenFrame { event_id: range.id, node: self.tree.child(parent, range.name) });
    }

    fn event(&mut self, event: &Event<'_>) {
        let node = if event.stacked {
            self.stacks[event.thread.0 as usize].pop().unwrap_or(NO_RANGE).node
        } else {
            match event.kind {
                Kind::Range | Kind::Api => self.tree.descend(HOST_ROOT, event),
                Kind::Kernel | Kind::Copy => self.tree.descend(DEVICE_ROOT, event),
                _ => return,
            }
        };
        self.tree.add_time(node, event.self_ns);
    }
}

#[cfg(test)]
mod tests {
    use rangemark_trace::{Site, Source};

    use super::*;

    #[test]
    fn only_a_name_in_several_modules_gets_its_module() {
        let name = |module: &str, text: &str| Name {
            text: text.into(),
            mangled: None,
            domain: "app".into(),
            source: Source::Rust,
            site: Some(Site { module: module.into(), ..Site::default() }),
        };
        let names =
            [name("a", "run"), name("b", "run"), name("", "run"), name("a", "load"), name("a", "load")];
        assert_eq!(frames(&names), ["a::run", "b::run", "run", "load", "load"]);
    }
}
