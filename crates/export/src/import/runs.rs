//! Runs: what the files say of where their rows came from.

use std::collections::{BTreeSet, HashMap};

use crate::rocprof::agents::Agent;

/// One set of files, in which a correlation id means one call.
#[derive(Clone, Default)]
pub struct Run {
    /// What rocpd knows it by. Like the next two, empty if the files do not say.
    pub guid: String,
    pub host: String,
    pub program: String,
    /// The process of device work that nothing else accounts for.
    pub pid: Option<u32>,
    pub agents: Vec<Agent>,
    pub notes: Vec<String>,
    /// By tid, the process of each thread that made a call.
    pub pids: HashMap<u32, u32>,
    /// Those processes.
    callers: BTreeSet<u32>,
    /// The earliest time of any call, and the least thread of any work.
    pub first_call_ns: Option<u64>,
    least_tid: Option<u32>,
}

impl Run {
    pub fn add_call(&mut self, pid: u32, tid: u32, start_ns: u64) {
        self.pids.insert(tid, pid);
        self.callers.insert(pid);
        self.first_call_ns = Some(self.first_call_ns.map_or(start_ns, |first| first.min(start_ns)));
    }

    /// `tid` is 0 if the file does not say.
    pub fn add_work(&mut self, tid: u32) {
        if tid != 0 {
            self.least_tid = Some(self.least_tid.map_or(tid, |least| least.min(tid)));
        }
    }

    pub fn set_program(&mut self, path: &str) {
        self.program = path.rsplit('/').next().unwrap_or_default().into();
    }

    /// Whether nothing that is known tells the two runs apart. The host and pid of a CSV are guessed from its
    /// path, so they count only between files of one format.
    pub fn may_be(&self, other: &Self, is_one_format: bool) -> bool {
        let differ = |a: &str, b: &str| !a.is_empty() && !b.is_empty() && !a.eq_ignore_ascii_case(b);
        let pids_differ = self.pid.is_some() && other.pid.is_some() && self.pid != other.pid;
        if differ(&self.guid, &other.guid)
            || (is_one_format && (pids_differ || differ(&self.host, &other.host)))
        {
            return false;
        }
        self.callers.is_empty() || other.callers.is_empty() || !self.callers.is_disjoint(&other.callers)
    }

    /// The CSV tables of device work have no pid. The main thread, which has the least tid, stands in.
    pub fn fallback_pid(&self) -> u32 {
        let of_calls = self.callers.first().copied();
        let named = self.pid.filter(|pid| of_calls.is_none() || self.callers.contains(pid));
        named.or(of_calls).or(self.least_tid).unwrap_or(1)
    }
}

/// Which run each row belongs to. rocprofv3 writes a set of files for each run. `rocpd convert` writes any number
/// of runs into one set, where only the `Guid` column tells them apart.
#[derive(Default)]
pub struct TableRuns {
    /// What the names of the files being read say.
    template: Run,
    without_guid: Option<usize>,
    by_guid: HashMap<Vec<u8>, usize>,
}

impl TableRuns {
    /// The next tables are of another set of files.
    pub fn start(&mut self, template: Run) {
        (self.template, self.without_guid) = (template, None);
    }

    /// The index of a row's run in `runs`, to which it is added if it is new.
    pub fn get(&mut self, guid: Option<&[u8]>, runs: &mut Vec<Run>) -> usize {
        let add = || {
            let mut run = self.template.clone();
            run.guid = String::from_utf8_lossy(guid.unwrap_or_default()).into();
            runs.push(run);
            runs.len() - 1
        };
        match guid {
            Some(guid) => *self.by_guid.entry(guid.to_ascii_lowercase()).or_insert_with(add),
            None => *self.without_guid.get_or_insert_with(add),
        }
    }
}
