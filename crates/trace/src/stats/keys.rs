//! Which row an event belongs to: the group of its thread, and the name that stands for its own.

use std::collections::HashMap;
use std::sync::Arc;

use rangemark_recorder::filter::glob;

use super::{By, Group};
use crate::{NameId, Source, Trace};

/// How events are divided among rows.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// A row for each call path, not each name.
    pub tree: bool,
    /// Separate rows for each rank, process or thread.
    pub by: Option<By>,
    /// The names that match one of these globs share a row, named after it.
    pub groups: Vec<String>,
}

/// What rows are called.
pub(super) struct Label {
    pub name: Arc<str>,
    pub domain: Arc<str>,
    pub source: Source,
}

/// The options, worked out for one trace.
pub(super) struct Keys<'a> {
    pub trace: &'a Trace,
    pub labels: Vec<Label>,
    /// By name: an index into `labels`.
    label_of: Vec<u32>,
    /// The ranks, unless the report is split otherwise.
    pub groups: Vec<Arc<Group>>,
    /// By thread: an index into `groups`.
    pub group_of: Vec<u32>,
    pub is_split: bool,
}

impl<'a> Keys<'a> {
    pub fn new(trace: &'a Trace, options: &Options) -> Self {
        let (mut labels, mut known, mut domains) = (Vec::new(), HashMap::new(), HashMap::new());
        let label_of = trace.names.iter().map(|name| {
            let matches = |pattern: &&String| glob(pattern.as_bytes(), name.text.as_bytes());
            let text = options.groups.iter().find(matches).unwrap_or(&name.text);
            *known.entry((text, &name.domain)).or_insert_with(|| {
                let domain =
                    Arc::clone(domains.entry(&name.domain).or_insert_with(|| name.domain.as_str().into()));
                labels.push(Label { name: text.as_str().into(), domain, source: name.source });
                labels.len() as u32 - 1
            })
        });
        let label_of = label_of.collect();

        let (mut groups, mut known) = (Vec::new(), HashMap::new());
        let group_of = (0..trace.threads.len()).map(|thread| {
            *known.entry(Arc::new(group(trace, thread, options.by.unwrap_or(By::Rank)))).or_insert_with_key(
                |group| {
                    groups.push(Arc::clone(group));
                    groups.len() as u32 - 1
                },
            )
        });
        let group_of = group_of.collect();
        Self { trace, labels, label_of, groups, group_of, is_split: options.by.is_some() }
    }

    pub fn label_of(&self, name: NameId) -> u32 {
        self.label_of[name.0 as usize]
    }
}

fn group(trace: &Trace, index: usize, by: By) -> Group {
    let thread = &trace.threads[index];
    let process = &trace.processes[thread.process];
    let mut group = Group { rank: process.rank, ..Group::default() };
    if by != By::Rank {
        (group.host, group.process) = (process.host.clone(), Some((process.pid, process.program.clone())));
        group.serial.0 = thread.process;
    }
    if by == By::Thread {
        (group.thread, group.serial.1) = (Some((thread.tid, thread.name.clone())), index);
    }
    group
}
