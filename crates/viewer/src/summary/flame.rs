//! The flame graph's boxes: the widest paths of the call tree, with the sampled functions under their ranges.
//!
//! No box is wider than its parent, so the widest ones form a tree. The children of a box that are not among
//! them become one box with their summed width, so every width on the page is true.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use rangemark_analysis::json::JsonFields;
use rangemark_analysis::profile::{Function, OUTSIDE_ANY_RANGE, Profile, rows_of_paths};
use rangemark_analysis::report::{Report, path_limit_note};
use rangemark_trace::text::units;
use rangemark_trace::{NameId, Trace};
use serde_json::json;
use serde_json::value::RawValue;

use super::rows::{for_script, row_fields};

const MAX_BYTES: usize = 2_000_000;
/// Any box may get one more, for its narrow children.
const NARROW_BOX_BYTES: usize = 80;

pub struct FlameGraph {
    /// As `FlameBox` in `web/types.d.ts`. A parent comes before its children, and those from left to right.
    pub boxes: Vec<Box<RawValue>>,
    /// What it leaves out.
    pub notes: Vec<String>,
}

/// A path of ranges and functions, which may get a box. It comes after its parent, and the tree's rows come first.
struct CallPath {
    name: Arc<str>,
    domain: Arc<str>,
    parent: Option<usize>,
    /// The least that it is wide, whatever it holds.
    own_ns: u64,
}

/// The children of one box that have no box of their own.
#[derive(Default)]
struct NarrowChildren {
    count: u64,
    width_ns: u64,
}

impl FlameGraph {
    /// `tree` need not be arranged.
    pub fn new(tree: &Report, profile: Option<&Profile<'_>>, trace: &Trace) -> Self {
        let mut rows = paths_of_rows(tree);
        if let Some(profile) = profile {
            add_functions(&mut rows, profile, tree, trace);
        }
        let widths = widths(&rows);
        let mut widest: Vec<_> = (0..rows.len()).collect();
        widest.retain(|&index| widths[index] > 0);
        let mut depths = vec![0; rows.len()];
        for (index, row) in rows.iter().enumerate() {
            depths[index] = row.parent.map_or(0, |parent| depths[parent] + 1);
        }
        widest.sort_by_key(|&index| (Reverse(widths[index]), depths[index], &rows[index].name));

        let mut boxes = Vec::new();
        let mut box_of_row = vec![None; rows.len()];
        let mut bytes = 0;
        for &index in &widest {
            let row = &rows[index];
            let mut fields = match tree.statistics.rows.get(index) {
                Some(measured) => row_fields(tree, measured),
                None => JsonFields::from_iter([
                    ("name".into(), json!(*row.name)),
                    ("domain".into(), json!(*row.domain)),
                ]),
            };
            fields.insert("parent".into(), row.parent.and_then(|parent| box_of_row[parent]).into());
            fields.insert("width_ns".into(), widths[index].into());
            let flame_box = for_script(&fields);
            bytes += flame_box.get().len() + NARROW_BOX_BYTES;
            if bytes > MAX_BYTES {
                break;
            }
            box_of_row[index] = Some(boxes.len());
            boxes.push(flame_box);
        }
        let (kept, narrow) = widest.split_at(boxes.len());

        let mut narrow_by_parent = BTreeMap::<Option<usize>, NarrowChildren>::new();
        for &index in narrow {
            let parent = match rows[index].parent {
                None => None,
                // Its width is already in that of its parent, which is narrow too.
                Some(parent) if box_of_row[parent].is_none() => continue,
                Some(parent) => box_of_row[parent],
            };
            let children = narrow_by_parent.entry(parent).or_default();
            children.count += 1;
            children.width_ns = children.width_ns.saturating_add(widths[index]);
        }
        for (parent, NarrowChildren { count, width_ns }) in narrow_by_parent {
            let name = format!("({} narrower)", units::count(count));
            boxes.push(for_script(&json!({ "name": name, "parent": parent, "width_ns": width_ns })));
        }

        let mut notes = Vec::new();
        if tree.has_overflowed {
            notes.push(path_limit_note());
        }
        if !narrow.is_empty() {
            notes.push(format!(
                "the flame graph has the widest {} of {} call paths, and sums up the others in boxes marked \
                 \"narrower\"; `rangemark report --tree` lists them",
                units::count(kept.len() as u64),
                units::count(widest.len() as u64)
            ));
        }
        Self { boxes, notes }
    }
}

/// Tasks and device work overlap the ranges that start them, so they take no width. Linked work may take longer than its
/// cause, which is then as wide as that work and its own self time.
fn paths_of_rows(tree: &Report) -> Vec<CallPath> {
    let rows = &tree.statistics.rows;
    let mut own_ns = vec![0_u64; rows.len()];
    for (index, row) in rows.iter().enumerate().rev() {
        if row.kind.is_range() {
            own_ns[index] =
                own_ns[index].saturating_add(row.totals.self_ns).max(row.totals.durations.total());
        }
        if let Some(parent) = row.parent {
            own_ns[parent] = own_ns[parent].saturating_add(own_ns[index]);
        }
    }
    Vec::from_iter(rows.iter().zip(own_ns).map(|(row, own_ns)| CallPath {
        name: row.name.clone(),
        domain: row.domain.clone(),
        parent: row.parent,
        own_ns,
    }))
}

/// A function's library stands for its domain.
fn add_functions(paths: &mut Vec<CallPath>, profile: &Profile<'_>, tree: &Report, trace: &Trace) {
    let row_of = rows_of_paths(&tree.statistics, trace, &tree.labels);
    let mut sampled = BTreeMap::<Option<usize>, Vec<&[NameId]>>::new();
    for ranges in profile.paths().filter(|ranges| ranges.is_empty() || row_of(0, ranges).is_some()) {
        sampled.entry(row_of(0, ranges)).or_default().push(ranges);
    }
    let outside = Function { name: OUTSIDE_ANY_RANGE.into(), library: "".into() };
    let mut children = HashMap::new();
    let mut child = |parent: Option<usize>, function: &Function, ns: u64| {
        let index = *children.entry((parent, function.clone())).or_insert_with(|| {
            let Function { name, library: domain } = function.clone();
            paths.push(CallPath { name, domain, parent, own_ns: 0 });
            paths.len() - 1
        });
        paths[index].own_ns = paths[index].own_ns.saturating_add(ns);
        Some(index)
    };
    for (row, ranges) in sampled {
        let finished =
            row.map(|row| &tree.statistics.rows[row].totals).filter(|totals| totals.unfinished == 0);
        for branch in profile.branches(&ranges, finished.map_or(u64::MAX, |totals| totals.self_ns), trace) {
            let mut parent = row.or_else(|| child(None, &outside, 0));
            for function in branch.functions {
                parent = child(parent, &profile.samples.functions()[function.0 as usize], branch.ns);
            }
        }
    }
}

/// An unfinished range has no total of its own, but is at least as wide as what it holds.
fn widths(paths: &[CallPath]) -> Vec<u64> {
    let mut widths = vec![0_u64; paths.len()];
    for (index, path) in paths.iter().enumerate().rev() {
        widths[index] = widths[index].max(path.own_ns);
        if let Some(parent) = path.parent {
            widths[parent] = widths[parent].saturating_add(widths[index]);
        }
    }
    widths
}
