//! Which streams are one thread, and which threads must be read together.
//!
//! A process may have several recorders, each with a stream for the same thread, and the kernel may give a thread's id
//! to a later one. So streams are one thread if they have one tid, are from different files, and overlap in life.
//!
//! A task or a piece of device work may end on another thread than it began on. All threads of a process that have such
//! records are read as one group, in time order. Every other thread is a group of its own.

use rangemark_format::block::{FLAG_CANCELS, FLAG_CROSSED, FLAG_KEYED, FLAG_LAST};

use super::file::{IndexedFile, IndexedStream};
use crate::clock::HostClock;
use crate::maps::{NumberMap, index_of_numbers};
use crate::model::{Thread, ThreadId};
use crate::sort::sort_by;

/// Work for one core.
#[derive(Default)]
pub(crate) struct ThreadGroup {
    pub process: usize,
    pub threads: Vec<ThreadId>,
    pub streams: Vec<StreamInGroup>,
    /// Whether this is the group of the process's threads that have records with keys.
    pub is_keyed: bool,
    /// In that group, the indices of the process's files that are flight recorders.
    pub flight_recorders: Vec<usize>,
    /// Whether a range might end below a newer one.
    pub may_cross: bool,
    /// Whether a task might be cancelled after its polls.
    pub may_cancel: bool,
    /// Whether an event might have a time of its own, far from that of its record.
    pub may_have_own_times: bool,
    pub bytes: u64,
}

#[derive(Clone, Copy)]
pub(crate) struct StreamInGroup {
    /// An index into the group's threads.
    pub thread: usize,
    pub file: usize,
    /// An index into that file's streams.
    pub stream: usize,
}

/// A stream that is yet to be given to a thread.
struct Candidate<'a> {
    process: usize,
    file: usize,
    index: usize,
    stream: &'a IndexedStream,
    first_ns: u64,
    /// When the thread ended, if the stream saw that.
    ended_ns: Option<u64>,
}

/// Gives the threads in order of process and tid, and their groups with the largest first.
pub(super) fn group(
    files: &[IndexedFile],
    clocks: &[HostClock],
    processes: usize,
) -> (Vec<Thread>, Vec<ThreadGroup>) {
    let candidates = candidates(files, clocks);
    let given_names = GivenNames::of(files, clocks);
    let mut threads = Vec::new();
    let mut groups = Vec::new();
    let mut keyed_groups = Vec::new();
    for process in 0..processes {
        keyed_groups.push(ThreadGroup { process, is_keyed: true, ..ThreadGroup::default() });
    }

    let mut rest = &candidates[..];
    while let [first, ..] = rest {
        let mut count = 1;
        while count < rest.len() && is_same_thread(&rest[..count], &rest[count]) {
            count += 1;
        }
        let streams = &rest[..count];
        rest = &rest[count..];

        let id = ThreadId(threads.len() as u32);
        threads.push(describe_thread(streams, &given_names));
        if streams.iter().any(|candidate| candidate.stream.flags & FLAG_KEYED != 0) {
            keyed_groups[first.process].add(id, streams, files);
        } else {
            let mut group = ThreadGroup { process: first.process, ..ThreadGroup::default() };
            group.add(id, streams, files);
            groups.push(group);
        }
    }
    for (index, file) in files.iter().enumerate() {
        if file.is_flight_recorder {
            keyed_groups[file.process].flight_recorders.push(index);
            add_threads_of_open_tasks(file, &mut keyed_groups[file.process], &mut threads);
        }
    }
    for group in &mut keyed_groups {
        if !group.threads.is_empty() {
            groups.push(std::mem::take(group));
        }
    }
    // So that no core is left with a long one at the end.
    sort_by(&mut groups, |a, b| b.bytes.cmp(&a.bytes));
    (threads, groups)
}

/// In order of process, tid and start.
fn candidates<'a>(files: &'a [IndexedFile], clocks: &[HostClock]) -> Vec<Candidate<'a>> {
    let mut candidates = Vec::new();
    for (file_index, file) in files.iter().enumerate() {
        let clock = &clocks[file.clock];
        for (index, stream) in file.streams.iter().enumerate() {
            let first_ns = clock.ns(stream.first_tick);
            let ended_ns =
                if stream.flags & FLAG_LAST != 0 { Some(clock.ns(stream.last_tick)) } else { None };
            candidates.push(Candidate {
                process: file.process,
                file: file_index,
                index,
                stream,
                first_ns,
                ended_ns,
            });
        }
    }
    let key = |candidate: &Candidate<'_>| (candidate.process, candidate.stream.tid, candidate.first_ns);
    sort_by(&mut candidates, |a, b| key(a).cmp(&key(b)));
    candidates
}

/// Whether `next` is another recorder's view of this thread, and not a later thread with its id.
fn is_same_thread(thread: &[Candidate<'_>], next: &Candidate<'_>) -> bool {
    let mut is_alive = false;
    for known in thread {
        if known.process != next.process || known.stream.tid != next.stream.tid || known.file == next.file {
            return false;
        }
        is_alive |= next.first_ns <= known.ended_ns.unwrap_or(u64::MAX);
    }
    is_alive
}

/// Its name is the last that it chose itself, or else the last that another thread gave it, or else the kernel's.
fn describe_thread(streams: &[Candidate<'_>], given_names: &GivenNames<'_>) -> Thread {
    let key = |stream: &'_ IndexedStream| (stream.is_name_chosen, stream.last_tick);
    let Candidate { process, stream: mut best, first_ns, mut ended_ns, .. } = streams[0];
    for candidate in streams {
        ended_ns = ended_ns.max(candidate.ended_ns);
        if key(candidate.stream) > key(best) {
            best = candidate.stream;
        }
    }
    let name = match given_names.last(process, best.tid, ended_ns.unwrap_or(u64::MAX)) {
        Some(given) if !best.is_name_chosen => given,
        _ => &best.thread_name,
    };
    Thread { process, tid: best.tid, name: name.into(), first_ns, ended: ended_ns.is_some() }
}

/// The flight recorder may hold an open task of a thread whose blocks are all gone, or have no records with keys left.
fn add_threads_of_open_tasks(file: &IndexedFile, group: &mut ThreadGroup, threads: &mut Vec<Thread>) {
    let mut tids = NumberMap::default();
    for thread in &group.threads {
        tids.insert([threads[thread.0 as usize].tid.into(), 0], 0);
    }
    for task in &file.open_tasks {
        if tids.insert([task.tid.into(), 0], 0).is_some() {
            continue;
        }
        let known =
            threads.iter().rposition(|thread| thread.process == file.process && thread.tid == task.tid);
        group.threads.push(ThreadId(known.unwrap_or(threads.len()) as u32));
        if known.is_none() {
            let (process, first_ns) = (file.process, file.about.last_ns);
            threads.push(Thread { process, tid: task.tid, name: String::new(), first_ns, ended: true });
        }
    }
}

impl ThreadGroup {
    fn add(&mut self, thread: ThreadId, streams: &[Candidate<'_>], files: &[IndexedFile]) {
        self.may_cross |= streams.len() > 1;
        for &Candidate { file, index, stream, .. } in streams {
            self.streams.push(StreamInGroup { thread: self.threads.len(), file, stream: index });
            self.may_cross |= stream.flags & FLAG_CROSSED != 0;
            self.may_cancel |= stream.flags & FLAG_CANCELS != 0;
            // Format 1 does not tell.
            self.may_have_own_times |= files[file].has_own_times || files[file].is_format_1;
            for block in &stream.blocks {
                self.bytes += u64::from(block.head.length);
            }
        }
        self.threads.push(thread);
    }
}

/// The names that threads gave to others.
struct GivenNames<'a> {
    /// From a process and tid to an index into `names`.
    indices: NumberMap,
    /// When each was given.
    names: Vec<Vec<(u64, &'a str)>>,
}

impl<'a> GivenNames<'a> {
    fn of(files: &'a [IndexedFile], clocks: &[HostClock]) -> Self {
        let mut all = Self { indices: NumberMap::default(), names: Vec::new() };
        for file in files {
            for given in &file.given_thread_names {
                let index = index_of_numbers(
                    &mut all.indices,
                    [file.process as u64, given.tid.into()],
                    all.names.len(),
                );
                if index == all.names.len() {
                    all.names.push(Vec::new());
                }
                all.names[index].push((clocks[file.clock].ns(given.tick), &given.name));
            }
        }
        all
    }

    fn last(&self, process: usize, tid: u32, until_ns: u64) -> Option<&'a str> {
        let mut last = None;
        let mut last_ns = 0;
        for &(ns, name) in &self.names[*self.indices.get(&[process as u64, tid.into()])?] {
            if last_ns <= ns && ns <= until_ns {
                last = Some(name);
                last_ns = ns;
            }
        }
        last
    }
}
