//! Which row an event belongs to: the group of its thread, and the name that stands for its own.

use std::collections::HashMap;
use std::sync::Arc;

use rangemark_format::filter::glob;

use super::paths::Quota;
use super::{By, Group};
use crate::{Name, NameId, Site, Source, Trace};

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
    /// What the sites of its names have in common.
    pub site: Option<Arc<Site>>,
}

/// What keeps apart the rows of one name and domain. Each function has a row. A name that the programmer
/// chose has one in each module, so that the same `scope!` in two branches adds up.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place<'a> {
    Anywhere,
    Module(&'a str),
    Function(&'a Site),
}

impl<'a> Place<'a> {
    fn of(site: &'a Site) -> Self {
        if site.is_function { Self::Function(site) } else { Self::Module(&site.module) }
    }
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
    pub quota: Quota,
}

impl<'a> Keys<'a> {
    pub fn new(trace: &'a Trace, options: &Options) -> Self {
        let (labels, label_of) = labels(&trace.names, &options.groups);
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
        Self {
            trace,
            labels,
            label_of,
            groups,
            group_of,
            is_split: options.by.is_some(),
            quota: Quota::default(),
        }
    }

    pub fn label_of(&self, name: NameId) -> u32 {
        self.label_of[name.0 as usize]
    }
}

/// The labels, and by name the index of its label.
fn labels(names: &[Name], groups: &[String]) -> (Vec<Label>, Vec<u32>) {
    // A name with no site, as `range(&str)` gives, joins its namesakes if those have only one row.
    let mut only_place = HashMap::new();
    for name in names {
        if let Some(place) = name.site.as_ref().map(Place::of) {
            let only = only_place.entry((&name.text, &name.domain)).or_insert(place);
            if *only != place {
                *only = Place::Anywhere;
            }
        }
    }
    let (mut labels, mut label_of) = (Vec::<Label>::new(), Vec::new());
    let (mut known, mut domains) = (HashMap::new(), HashMap::new());
    for name in names {
        let group = groups.iter().find(|pattern| glob(pattern.as_bytes(), name.text.as_bytes()));
        let place = match (group, &name.site) {
            (Some(_), _) => Place::Anywhere,
            (None, Some(site)) => Place::of(site),
            (None, None) => only_place.get(&(&name.text, &name.domain)).copied().unwrap_or(Place::Anywhere),
        };
        let text = group.unwrap_or(&name.text);
        let index = *known.entry((text, &name.domain, place)).or_insert(labels.len());
        if let Some(label) = labels.get_mut(index) {
            label.site = in_common(label.site.as_deref(), name.site.as_ref()).map(Arc::new);
        } else {
            let domain =
                Arc::clone(domains.entry(&name.domain).or_insert_with(|| name.domain.as_str().into()));
            let site = name.site.clone().map(Arc::new);
            labels.push(Label { name: text.as_str().into(), domain, source: name.source, site });
        }
        label_of.push(index as u32);
    }
    (labels, label_of)
}

fn in_common(first: Option<&Site>, second: Option<&Site>) -> Option<Site> {
    let (mut common, second) = (first?.clone(), second?);
    if common.module != second.module {
        return None;
    }
    if common.file != second.file {
        common.file.clear();
    }
    if common.file.is_empty() || common.line != second.line {
        common.line = 0;
    }
    Some(common)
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
