//! Which streams are one thread, and which threads must be read together.

use std::collections::{HashMap, HashSet};

use rangemark_format::block::{FLAG_CANCELS, FLAG_CROSSED, FLAG_KEYED, FLAG_LAST};

use super::{File, Stream};
use crate::clock::Clock;
use crate::order::Order;
use crate::{Thread, ThreadId};

/// Work for one core: a thread, or all those of a process that share tasks or device work.
#[derive(Default)]
pub(crate) struct Unit {
    pub process: usize,
    /// Each thread with its streams, as indices of the file and of the stream in it.
    pub threads: Vec<(ThreadId, Vec<(usize, usize)>)>,
    pub keyed: bool,
    /// Whether ranges might cross.
    pub may_cross: bool,
    /// Whether a task might be cancelled after its polls.
    pub may_cancel: bool,
    pub bytes: u64,
}

struct Member<'a> {
    file: usize,
    index: usize,
    stream: &'a Stream,
    first_ns: u64,
    /// When the thread ended, if the stream saw that.
    ended_ns: Option<u64>,
}

pub(super) fn group(files: &[File], clocks: &[Clock], processes: usize) -> (Vec<Thread>, Vec<Unit>) {
    let mut by_process: Vec<Vec<Member<'_>>> = (0..processes).map(|_| Vec::new()).collect();
    let mut keyed: Vec<Unit> =
        (0..processes).map(|process| Unit { process, keyed: true, ..Unit::default() }).collect();
    let mut given_names = HashMap::<_, Vec<_>>::new();
    for (file, about) in files.iter().enumerate() {
        let clock = &clocks[about.clock];
        by_process[about.process].extend(about.streams.iter().enumerate().map(|(index, stream)| Member {
            file,
            index,
            stream,
            first_ns: clock.ns(stream.first_tick),
            ended_ns: (stream.flags & FLAG_LAST != 0).then(|| clock.ns(stream.last_tick)),
        }));
        for (tid, tick, name) in &about.thread_names {
            given_names.entry((about.process, *tid)).or_default().push((clock.ns(*tick), name));
        }
    }
    let (mut threads, mut units) = (Vec::new(), Vec::new());
    for (process, mut members) in by_process.into_iter().enumerate() {
        members.order_by_key(|member| (member.stream.tid, member.first_ns));
        let mut rest = &members[..];
        while !rest.is_empty() {
            let thread;
            (thread, rest) = rest.split_at(
                (1..rest.len()).find(|&next| !belongs(&rest[..next], &rest[next])).unwrap_or(rest.len()),
            );
            let (tid, ended_ns) =
                (thread[0].stream.tid, thread.iter().filter_map(|member| member.ended_ns).max());
            let given = given_names
                .get(&(process, tid))
                .into_iter()
                .flatten()
                .filter(|(at, _)| ended_ns.is_none_or(|end| *at <= end))
                .max();
            let own = thread
                .iter()
                .map(|member| (member.stream.name.0, member.stream.last_tick, &member.stream.name.1))
                .max();
            let name = own
                .filter(|own| own.0)
                .map(|own| own.2)
                .or(given.map(|given| given.1))
                .or(own.map(|own| own.2));
            let flags = thread.iter().fold(0, |flags, member| flags | member.stream.flags);
            let unit = if flags & FLAG_KEYED != 0 {
                &mut keyed[process]
            } else {
                let index = units.len();
                units.push(Unit { process, ..Unit::default() });
                &mut units[index]
            };
            unit.threads.push((
                ThreadId(threads.len() as u32),
                thread.iter().map(|member| (member.file, member.index)).collect(),
            ));
            unit.may_cross |= flags & FLAG_CROSSED != 0 || thread.len() > 1;
            unit.may_cancel |= flags & FLAG_CANCELS != 0;
            unit.bytes += thread
                .iter()
                .flat_map(|member| &member.stream.blocks)
                .map(|block| u64::from(block.head.length))
                .sum::<u64>();
            threads.push(Thread {
                process,
                tid,
                name: name.cloned().unwrap_or_default(),
                ended: ended_ns.is_some(),
            });
        }
    }
    // The flight recorder may hold an open task of a thread whose blocks are all gone.
    let mut in_keyed_unit: HashSet<_> = (keyed.iter().flat_map(|unit| &unit.threads))
        .map(|(thread, _)| (threads[thread.0 as usize].process, threads[thread.0 as usize].tid))
        .collect();
    for file in files {
        let process = file.process;
        for task in file.open_tasks.0.iter().filter(|task| in_keyed_unit.insert((process, task.tid))) {
            let known = threads
                .iter()
                .rposition(|thread: &Thread| (thread.process, thread.tid) == (process, task.tid));
            keyed[process].threads.push((ThreadId(known.unwrap_or(threads.len()) as u32), Vec::new()));
            if known.is_none() {
                threads.push(Thread { process, tid: task.tid, name: String::new(), ended: true });
            }
        }
    }
    units.extend(keyed.into_iter().filter(|unit| !unit.threads.is_empty()));
    // Largest first, so that no core is left with a long one at the end.
    units.order_by_key(|unit| std::cmp::Reverse(unit.bytes));
    (threads, units)
}

/// Whether `next` is another recorder's view of the same thread, and not a later thread with its id.
fn belongs(thread: &[Member<'_>], next: &Member<'_>) -> bool {
    thread[0].stream.tid == next.stream.tid
        && thread.iter().all(|member| member.file != next.file)
        && thread.iter().any(|member| member.ended_ns.is_none_or(|end| next.first_ns <= end))
}
