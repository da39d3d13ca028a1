//! Runs of the profiler: what the files say of where their rows came from.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::rocprof::agents::AgentInfo;

/// One set of files, in which a correlation id means one call.
#[derive(Clone, Default)]
pub struct ProfilerRun {
    /// What rocpd knows it by. Like the next two, empty if the files do not say.
    pub guid: String,
    pub host: String,
    pub program: String,
    /// The process that the files name as a whole.
    pub pid: Option<u32>,
    pub agents: Vec<AgentInfo>,
    pub notes: Vec<String>,
    pub threads: RunThreads,
}

/// What a run's rows have shown of its processes and threads.
#[derive(Clone, Default)]
pub struct RunThreads {
    /// The processes that made calls, and that of each thread that did.
    callers: BTreeSet<u32>,
    pid_of_tid: FxHashMap<u32, u32>,
    pub first_call_ns: Option<u64>,
    /// The least that any device work has.
    least_tid: Option<u32>,
}

impl RunThreads {
    pub fn add_call(&mut self, pid: u32, tid: u32, start_ns: u64) {
        self.callers.insert(pid);
        self.pid_of_tid.insert(tid, pid);
        self.first_call_ns = Some(self.first_call_ns.unwrap_or(start_ns).min(start_ns));
    }

    /// `tid` is 0 if the file does not say.
    pub fn add_work(&mut self, tid: u32) {
        if tid != 0 {
            self.least_tid = Some(self.least_tid.unwrap_or(tid).min(tid));
        }
    }
}

impl ProfilerRun {
    pub fn set_program(&mut self, path: &str) {
        self.program = path.rsplit('/').next().unwrap_or_default().into();
    }

    /// Whether nothing that is known tells the two runs apart. The host and pid of a CSV are guessed from its
    /// path, so they count only between files of one format.
    pub fn may_be(&self, other: &Self, is_one_format: bool) -> bool {
        let differ = |a: &str, b: &str| !a.is_empty() && !b.is_empty() && !a.eq_ignore_ascii_case(b);
        if differ(&self.guid, &other.guid) {
            return false;
        }
        let pids_differ = self.pid.is_some() && other.pid.is_some() && self.pid != other.pid;
        if is_one_format && (pids_differ || differ(&self.host, &other.host)) {
            return false;
        }
        let ours = &self.threads.callers;
        let theirs = &other.threads.callers;
        ours.is_empty() || theirs.is_empty() || !ours.is_disjoint(theirs)
    }

    /// The best guess at the process of device work whose call was not traced, since its row has no pid.
    pub fn guess_pid(&self, tid: u32) -> u32 {
        let RunThreads { callers, pid_of_tid, least_tid, .. } = &self.threads;
        if let Some(&pid) = pid_of_tid.get(&tid) {
            return pid;
        }
        match (self.pid, callers.first()) {
            (Some(pid), _) if callers.contains(&pid) => pid,
            (_, Some(&caller)) => caller,
            (Some(pid), None) => pid,
            // The main thread has the least tid, which is the pid.
            (None, None) => least_tid.unwrap_or(1),
        }
    }
}
