//! The ranks, processes or threads that a report compares, and what identifies each.

use std::collections::BTreeSet;

use rangemark_trace::stats::{Grouping, ranks};
use rangemark_trace::{Thread, Trace};
use serde_json::json;

use crate::json::{JsonFields, without_nulls};

/// What has rows of its own in a split report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SplitBy {
    /// A rank's children belong to it.
    Rank,
    Process,
    Thread,
}

impl SplitBy {
    /// From the coarsest to the finest.
    pub const ALL: [Self; 3] = [Self::Rank, Self::Process, Self::Thread];

    /// The word for one group.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Rank => "rank",
            Self::Process => "process",
            Self::Thread => "thread",
        }
    }
}

/// A process or a thread. Groups are listed in the order of these fields.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct GroupIdentity<'a> {
    rank: Option<u32>,
    host: &'a str,
    pid: u32,
    program: &'a str,
    tid: Option<u32>,
    thread_name: Option<&'a str>,
    /// The index of the process or thread in the trace, which keeps apart those whose ids were reused.
    index: usize,
}

impl<'a> GroupIdentity<'a> {
    fn of(trace: &'a Trace, thread_index: usize, by: SplitBy) -> Self {
        let Thread { process: process_index, tid, name, .. } = &trace.threads[thread_index];
        let process = &trace.processes[*process_index];
        let of_process = Self {
            rank: process.rank,
            host: &process.host,
            pid: process.pid,
            program: &process.program,
            tid: None,
            thread_name: None,
            index: *process_index,
        };
        match by {
            SplitBy::Thread => {
                Self { tid: Some(*tid), thread_name: Some(name), index: thread_index, ..of_process }
            }
            _ => of_process,
        }
    }

    fn title(&self) -> String {
        let mut parts = Vec::new();
        if let Some(rank) = self.rank {
            parts.push(format!("rank {rank}"));
        }
        parts.push(format!("{} {} on {}", self.program, self.pid, self.host));
        if let (Some(tid), Some(name)) = (self.tid, self.thread_name) {
            parts.push(format!("thread {tid} {name}").trim_end().into());
        }
        parts.join(", ")
    }

    fn fields(&self) -> JsonFields {
        without_nulls(json!({
            "rank": self.rank,
            "host": self.host,
            "pid": self.pid,
            "program": self.program,
            "tid": self.tid,
            "thread": self.thread_name,
        }))
    }
}

/// Divides the threads, and gives the JSON fields of each group. A report that is not split still compares the ranks.
pub(super) fn divide(trace: &Trace, by: Option<SplitBy>) -> (Grouping, Vec<JsonFields>) {
    let Some(by @ (SplitBy::Process | SplitBy::Thread)) = by else {
        let mut fields = vec![JsonFields::new()];
        for rank in ranks(trace) {
            fields.push(without_nulls(json!({ "rank": rank })));
        }
        return (Grouping::by_rank(trace, by.is_some()), fields);
    };
    let of_thread: Vec<_> =
        (0..trace.threads.len()).map(|thread| GroupIdentity::of(trace, thread, by)).collect();
    let groups = Vec::from_iter(BTreeSet::from_iter(&of_thread));
    let number = |group: &GroupIdentity<'_>| groups.partition_point(|&earlier| earlier < group) as u32;
    let grouping = Grouping {
        noun: by.noun(),
        titles: groups.iter().map(|group| group.title()).collect(),
        of_thread: of_thread.iter().map(number).collect(),
        is_split: true,
        is_by_rank: false,
    };
    (grouping, groups.iter().map(|group| group.fields()).collect())
}
