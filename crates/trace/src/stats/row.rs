//! One line of a report.

use std::fmt::{self, Display};
use std::sync::Arc;

use rangemark_format::{Kind, Source};

use super::Durations;
use crate::Site;

/// The events that share a name, a domain, a kind and a module or function; in a tree a path too, and when split, a group.
#[derive(Clone, Debug)]
pub struct Row {
    /// Their name, or the glob that folds several.
    pub name: Arc<str>,
    /// Their domain.
    pub domain: Arc<str>,
    /// Their kind.
    pub kind: Kind,
    /// The interface that they came through; the lowest-numbered, if several.
    pub source: Source,
    /// Where their annotations stand, as far as that is one place.
    pub site: Option<Arc<Site>>,
    /// The rank, process or thread, if the report is split.
    pub group: Option<Arc<Group>>,
    /// In a tree, the index of the row above.
    pub parent: Option<usize>,
    /// In a tree, the number of rows above.
    pub depth: usize,
    /// What they add up to.
    pub totals: Box<Totals>,
}

/// What events add up to.
#[derive(Clone, Debug, Default)]
pub struct Totals {
    /// Of those that ended. Marks and counters last no time.
    pub durations: Durations,
    /// Their time outside any range or task within them.
    pub self_ns: u64,
    /// How many never ended. They add to nothing else.
    pub unfinished: u64,
    /// For tasks, the time that they were polled or entered.
    pub busy_ns: u64,
    /// The time of the kernels and copies launched within them.
    pub device_ns: u64,
    /// For device work, the sum of the times from submission to start.
    pub waited_ns: u64,
    /// For copies, what they moved.
    pub bytes: u64,
    /// For API calls, how many failed.
    pub failed: u64,
    /// For counters. In a box, since few rows are.
    pub values: Option<Box<Values>>,
}

/// A counter's samples.
#[derive(Clone, Copy, Debug)]
pub struct Values {
    /// The least.
    pub min: f64,
    /// The most.
    pub max: f64,
    /// Their sum.
    pub sum: f64,
    /// The newest.
    pub last: f64,
    pub(super) last_ns: u64,
}

impl Totals {
    pub(super) fn merge(&mut self, other: &Self) {
        self.durations.merge(&other.durations);
        for (ours, theirs) in [
            (&mut self.self_ns, other.self_ns),
            (&mut self.unfinished, other.unfinished),
            (&mut self.busy_ns, other.busy_ns),
            (&mut self.device_ns, other.device_ns),
            (&mut self.waited_ns, other.waited_ns),
            (&mut self.bytes, other.bytes),
            (&mut self.failed, other.failed),
        ] {
            *ours = ours.saturating_add(theirs);
        }
        other.values.iter().for_each(|values| self.add_values(**values));
    }

    pub(super) fn add_values(&mut self, new: Values) {
        let old = &mut **self.values.get_or_insert_with(|| Box::new(Values { sum: 0.0, ..new }));
        let newest = if new.last_ns >= old.last_ns { new } else { *old };
        *old =
            Values { min: old.min.min(new.min), max: old.max.max(new.max), sum: old.sum + new.sum, ..newest };
    }

    /// How many ended.
    pub fn calls(&self) -> u64 {
        self.durations.count()
    }

    /// The mean time from submission to start.
    pub fn mean_wait_ns(&self) -> f64 {
        self.waited_ns as f64 / self.calls().max(1) as f64
    }

    /// The bandwidth of copies while they ran.
    pub fn bytes_per_second(&self) -> Option<f64> {
        (self.bytes > 0 && self.durations.total() > 0)
            .then(|| self.bytes as f64 * 1e9 / self.durations.total() as f64)
    }

    /// The mean of a counter's samples.
    pub fn mean_value(&self) -> Option<f64> {
        self.values.as_ref().map(|values| values.sum / self.calls() as f64)
    }
}

/// How a report is split.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum By {
    /// By the launcher's rank; a rank's children belong to it.
    Rank,
    /// By process.
    Process,
    /// By thread.
    Thread,
}

impl By {
    /// The word for one group.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Rank => "rank",
            Self::Process => "process",
            Self::Thread => "thread",
        }
    }
}

/// A rank, a process or a thread.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Group {
    /// The rank, if there is one.
    pub rank: Option<u32>,
    /// The host's name; empty for a rank.
    pub host: String,
    /// The process and its program's name.
    pub process: Option<(u32, String)>,
    /// The thread and its name.
    pub thread: Option<(u32, String)>,
    /// Keeps apart processes and threads whose ids were reused.
    pub(super) serial: (usize, usize),
}

impl Display for Group {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut parts = Vec::from_iter(self.rank.map(|rank| format!("rank {rank}")));
        parts.extend(self.process.as_ref().map(|(pid, program)| format!("{program} {pid} on {}", self.host)));
        parts
            .extend(self.thread.as_ref().map(|(tid, name)| format!("thread {tid} {name}").trim_end().into()));
        out.write_str(&if parts.is_empty() { "no rank".into() } else { parts.join(", ") })
    }
}
