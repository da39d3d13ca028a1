//! The division of a trace's threads into ranks, processes or single threads.

use super::sorting::for_each_equal;
use crate::{ThreadId, Trace};

/// Numbered groups of threads. A report compares them for imbalance, and may give each its own rows.
pub struct Grouping {
    /// The word for one group, such as `rank`.
    pub noun: &'static str,
    /// By group: what it is called.
    pub titles: Vec<String>,
    /// By thread: the number of its group.
    pub of_thread: Vec<u32>,
    /// Whether each group has rows of its own.
    pub is_split: bool,
    /// Whether group 0 is the processes with no rank, and each of the others is a rank.
    pub is_by_rank: bool,
}

impl Grouping {
    /// Group 0 is the processes with no rank, and the [`ranks`] follow in order.
    pub fn by_rank(trace: &Trace, is_split: bool) -> Self {
        let mut titles = vec![String::from("no rank")];
        let mut of_process = vec![0; trace.processes.len()];
        for_each_rank(trace, &mut |rank, processes| {
            for &process in processes {
                of_process[process] = titles.len() as u32;
            }
            titles.push(format!("rank {rank}"));
        });
        let mut of_thread = Vec::with_capacity(trace.threads.len());
        for thread in &trace.threads {
            of_thread.push(of_process[thread.process]);
        }
        Self { noun: "rank", titles, of_thread, is_split, is_by_rank: true }
    }

    /// The group whose rows a thread's events go to. Unless the groups are split, all share those of group 0.
    #[inline]
    pub fn rows_of(&self, thread: ThreadId) -> u32 {
        if self.is_split { self.of_thread[thread.0 as usize] } else { 0 }
    }

    /// Whether the group counts in an imbalance. Among ranks, the processes that have none do not.
    pub(super) fn is_compared(&self, group: u32) -> bool {
        !self.is_by_rank || group > 0
    }

    /// How many groups count in an imbalance.
    pub(super) fn compared(&self) -> usize {
        self.titles.len() - usize::from(self.is_by_rank)
    }
}

/// The ranks of a trace's processes, in order and each once.
pub fn ranks(trace: &Trace) -> Vec<u32> {
    let mut ranks = Vec::new();
    for_each_rank(trace, &mut |rank, _| ranks.push(rank));
    ranks
}

/// Calls `visit` with each rank, in order, and the indices of its processes.
fn for_each_rank(trace: &Trace, visit: &mut dyn FnMut(u32, &[usize])) {
    let processes = &trace.processes;
    for_each_equal(processes.len(), &|a, b| processes[a].rank.cmp(&processes[b].rank), &mut |equal| {
        if let Some(rank) = processes[equal[0]].rank {
            visit(rank, equal);
        }
    });
}
