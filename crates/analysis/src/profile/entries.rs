//! What is worth showing of a row's samples.
//!
//! A row has an entry for each function that ran in it, and for each stack at which it waited. The lines below an entry
//! lead to code that its owner can change: what was inlined into a function of theirs, or who called a standard library or
//! the kernel. A waiting stack is shown without the inner workings of each library.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rangemark_format::samples::ThreadActivity;

use super::functions::{FunctionReport, RowSamples, innermost_called};
use super::stacks::{Frame, FunctionId};

const MAX_WAIT_FRAMES: usize = 6;

/// Samples that have something in common, and the places that they were at.
#[derive(Default)]
pub(super) struct Counted<'a> {
    pub count: u64,
    pub places: BTreeMap<&'a Frame, u64>,
}

impl<'a> Counted<'a> {
    fn add(&mut self, place: &'a Frame, count: u64) {
        self.count += count;
        *self.places.entry(place).or_default() += count;
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum EntryKey<'a> {
    Running(FunctionId),
    /// Innermost first.
    Waiting(Vec<&'a Frame>),
}

#[derive(Default)]
pub(super) struct Entry<'a> {
    pub samples: Counted<'a>,
    /// By the text of their lines.
    pub details: BTreeMap<String, Counted<'a>>,
}

impl<'a> FunctionReport<'a> {
    /// The largest first.
    pub(super) fn entries(&self, row: &RowSamples) -> Vec<(EntryKey<'a>, Entry<'a>)> {
        let mut entries = BTreeMap::<_, Entry<'_>>::new();
        for (&(stack, activity), &count) in &row.stacks {
            if activity == ThreadActivity::Waiting {
                let frames = self.samples.tree.frames_after_start(stack, activity);
                entries.entry(EntryKey::Waiting(self.outline(&frames))).or_default().samples.count += count;
                continue;
            }
            let frames = self.samples.tree.frames(stack, activity);
            let called = innermost_called(&frames);
            let entry = entries.entry(EntryKey::Running(frames[called].function)).or_default();
            entry.samples.add(frames[called], count);
            if let Some((text, place)) = self.detail(&frames, called, activity) {
                entry.details.entry(text).or_default().add(place, count);
            }
        }
        let mut entries: Vec<_> = entries.into_iter().collect();
        entries.sort_by_key(|(_, entry)| Reverse(entry.samples.count));
        entries
    }

    /// The innermost frame that is the program's own, unless that is the one that was running.
    fn detail(
        &self,
        frames: &[&'a Frame],
        called: usize,
        activity: ThreadActivity,
    ) -> Option<(String, &'a Frame)> {
        let name = |index: usize| &self.function(frames[index].function).name;
        let own = frames.iter().rposition(|frame| !frame.is_system).filter(|&own| own != called)?;
        // A system function may be the kernel, or have only an address for its name.
        let is_nameless = activity == ThreadActivity::InKernel || name(called).contains("+0x");
        let text = if own > called {
            format!("inlined {}", name(own))
        } else if is_nameless && own + 1 < called {
            format!("in {}, from {}", name(own + 1), name(own))
        } else {
            format!("from {}", name(own))
        };
        Some((text, frames[own]))
    }

    /// What tells a waiting stack to a reader, innermost first: the call into the system, and from there outwards the first
    /// and last frame of each crate or library.
    fn outline(&self, frames: &[&'a Frame]) -> Vec<&'a Frame> {
        let Some(innermost_own) = frames.iter().rposition(|frame| !frame.is_system) else {
            let is_shown = |&(index, frame): &(usize, &&Frame)| index == 0 || !frame.is_inlined;
            return frames
                .iter()
                .enumerate()
                .rev()
                .filter(is_shown)
                .map(|(_, &frame)| frame)
                .take(MAX_WAIT_FRAMES)
                .collect();
        };
        let own: Vec<_> = frames.iter().rev().copied().filter(|frame| !frame.is_system).collect();
        // Rust's `core` and `alloc` cannot block. They only pass a call on, as an iterator does.
        let may_block = |frame: &&Frame| {
            let is_in = |library: &str| {
                frame.file.contains(&format!("/library/{library}/"))
                    || self.function(frame.function).namespace() == Some(library)
            };
            !is_in("core") && !is_in("alloc")
        };
        let mut outline = Vec::from_iter(frames[innermost_own + 1..].iter().copied().find(may_block));
        for of_origin in own.chunk_by(|a, b| self.origin(a) == self.origin(b)) {
            outline.push(of_origin[0]);
            outline.extend(of_origin[1..].last());
        }
        outline.truncate(MAX_WAIT_FRAMES);
        outline
    }

    /// The crate, namespace or library that a frame is part of.
    fn origin(&self, frame: &'a Frame) -> &'a str {
        let function = self.function(frame.function);
        let package = frame.file.rsplit_once("/src/").map(|(package, _)| package);
        package.or(function.namespace()).unwrap_or(&function.library)
    }
}
