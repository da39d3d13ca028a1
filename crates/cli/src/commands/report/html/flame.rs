//! The flame graph's boxes: the widest paths of the call tree.
//!
//! No box is wider than its parent, so the widest ones form a tree. The children of a box that are not among
//! them become one box with their summed width, so every width on the page is true.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rangemark_format::Kind;
use rangemark_trace::stats::{Report, Row};
use rangemark_trace::text::units;
use serde::Serialize;

const MAX_PATHS: usize = 20_000;

pub struct Flame {
    /// A parent comes before its children, and those from left to right.
    pub nodes: Vec<Node>,
    /// What it leaves out.
    pub notes: Vec<String>,
}

#[derive(Default, Serialize)]
pub struct Node {
    name: String,
    /// `None` for the box that stands for several paths.
    domain: Option<String>,
    site: Option<String>,
    parent: Option<usize>,
    width_ns: u64,
}

impl Flame {
    /// `tree` need not be arranged.
    pub fn new(tree: Report) -> Self {
        let (rows, widths) = (&tree.rows, widths(&tree.rows));
        let mut widest: Vec<_> = (0..rows.len()).filter(|&index| widths[index] > 0).collect();
        // Stable, so a parent stays before a child of the same width.
        widest.sort_by_key(|&index| Reverse(widths[index]));
        let (kept, narrow) = widest.split_at(widest.len().min(MAX_PATHS));

        let mut nodes = Vec::new();
        let mut node_of = vec![None; rows.len()];
        for &index in kept {
            let row = &rows[index];
            node_of[index] = Some(nodes.len());
            nodes.push(Node {
                name: row.name.to_string(),
                domain: Some(row.domain.to_string()),
                site: row.site.as_ref().map(ToString::to_string),
                parent: row.parent.and_then(|parent| node_of[parent]),
                width_ns: widths[index],
            });
        }

        // By parent: how many children are left out, and their width.
        let mut others = BTreeMap::<Option<usize>, (u64, u64)>::new();
        for &index in narrow {
            let parent = rows[index].parent.map(|parent| node_of[parent]);
            if parent != Some(None) {
                let (count, width_ns) = others.entry(parent.flatten()).or_default();
                (*count, *width_ns) = (*count + 1, width_ns.saturating_add(widths[index]));
            }
        }
        for (parent, (count, width_ns)) in others {
            let name = format!("({} narrower)", units::count(count));
            nodes.push(Node { name, parent, width_ns, ..Node::default() });
        }

        let mut notes = Vec::from_iter(tree.overflowed.then(Report::path_limit_note));
        if !narrow.is_empty() {
            notes.push(format!(
                "the flame graph has the widest {} of {} call paths, and sums up the others in boxes marked \
                 \"narrower\"; `rangemark report --tree` lists them",
                units::count(kept.len() as u64),
                units::count(widest.len() as u64)
            ));
        }
        Self { nodes, notes }
    }
}

/// Tasks and device work overlap the ranges that start them, so they take no width. An unfinished range has no
/// total of its own, but is at least as wide as what it holds.
fn widths(rows: &[Row]) -> Vec<u64> {
    let mut widths = vec![0_u64; rows.len()];
    for (index, row) in rows.iter().enumerate().rev() {
        if matches!(row.kind, Kind::Range | Kind::Api) {
            widths[index] = widths[index].max(row.totals.durations.total());
        }
        if let Some(parent) = row.parent {
            widths[parent] = widths[parent].saturating_add(widths[index]);
        }
    }
    widths
}
