//! The sampled stacks that a flame graph draws under a range.
//!
//! A stack starts at the thread's first function, but only what the range has called belongs under it. Where the place of
//! the annotation is known, the stack is cut there. Otherwise only the last few of the frames are kept that all the range's
//! stacks start with.

use std::collections::BTreeMap;

use rangemark_trace::{Name, NameId, Trace};

use super::join::Profile;
use super::stacks::{Frame, FunctionId};

/// Of the program's own frames that all the stacks share.
const SHARED_FRAMES_KEPT: usize = 4;

/// The functions of one stack, outermost first, and the time that its samples stand for.
pub struct FlameBranch {
    pub functions: Vec<FunctionId>,
    pub ns: u64,
}

impl Profile<'_> {
    /// The stacks under some paths that are drawn as one. They are scaled down if they would take more than `self_ns`, so
    /// that what was measured stays true.
    pub fn branches(&self, paths: &[&[NameId]], self_ns: u64, trace: &Trace) -> Vec<FlameBranch> {
        let mut times = BTreeMap::<_, f64>::new();
        for path in paths {
            for (kind, &count) in &self.by_path[*path] {
                let ns = count as f64 * self.samples.about(kind.thread).period_ns as f64;
                *times.entry((kind.stack, kind.activity, path.last().copied())).or_default() += ns;
            }
        }
        let scale = (self_ns as f64 / times.values().sum::<f64>()).min(1.0);
        let stacks: Vec<_> =
            times.keys().map(|&(stack, activity, _)| self.samples.drawn_frames(stack, activity)).collect();
        let shared_start = start_after_shared(&stacks);
        let mut branches = Vec::new();
        for (frames, ((.., range), ns)) in stacks.iter().zip(times) {
            let start =
                range.map_or(0, |range| self.start_within(trace.name(range), frames).unwrap_or(shared_start));
            let functions = frames[start..].iter().map(|frame| frame.function).collect();
            branches.push(FlameBranch { functions, ns: (ns * scale) as u64 });
        }
        branches
    }

    /// The index of the frame in which the range stands, or of the next if the range is that function.
    fn start_within(&self, range: &Name, frames: &[&Frame]) -> Option<usize> {
        let site = range.site.as_ref()?;
        let may_hold_it = |(_, frame): &(usize, &&Frame)| {
            if !frame.file.is_empty() {
                return !site.file.is_empty() && frame.file.ends_with(&site.file) && frame.line >= site.line;
            }
            let name = self.samples.functions()[frame.function.0 as usize].name.trim_start_matches('<');
            site.is_function
                && name.starts_with(&site.module)
                && name.rsplit("::").next() == range.text.rsplit("::").next()
        };
        let (index, _) =
            frames.iter().enumerate().rev().filter(may_hold_it).min_by_key(|(_, frame)| frame.line)?;
        Some(index + usize::from(site.is_function))
    }
}

fn start_after_shared(stacks: &[Vec<&Frame>]) -> usize {
    let Some(first) = stacks.first() else { return 0 };
    let in_common =
        |other: &Vec<&Frame>| first.iter().zip(other).take_while(|(a, b)| a.function == b.function).count();
    let shared = stacks.iter().map(in_common).min().unwrap_or(0);
    (0..shared).rev().filter(|&index| !first[index].is_system).nth(SHARED_FRAMES_KEPT - 1).unwrap_or(0)
}
