//! Following a recorder that is running gives each range exactly once, and every task's end, wherever the parts are cut.

use std::collections::HashSet;
use std::process::Command;
use std::sync::mpsc;
use std::{env, thread};

use rangemark_recorder::{self as recorder, Arg, Level, Role, Settings};
use rangemark_trace::follow::Follower;
use rangemark_trace::{Event, Kind, Naming, Selection, Sink, Source, Trace};

const THREADS: u64 = 40;
const RANGES: u64 = 10_000;
const RANGES_PER_TASK: u64 = 10;

#[derive(Default)]
struct Seen {
    is_repeating: bool,
    numbers: Vec<u64>,
    long_ranges: u64,
    ended_tasks: Vec<[u64; 2]>,
}

impl Sink for Seen {
    fn event(&mut self, event: &Event<'_>) {
        match (event.kind, event.details.args.first()) {
            _ if self.is_repeating || event.unfinished => {}
            (Kind::Task, _) => self.ended_tasks.push(event.details.part_key.as_ref().unwrap().key),
            (_, Some((_, number))) => self.numbers.push(number.as_u64().unwrap()),
            (_, None) => self.long_ranges += 1,
        }
    }

    fn set_repeating(&mut self, is_repeating: bool) {
        self.is_repeating = is_repeating;
    }
}

/// Threads come and go, two at a time, and another ends their tasks.
fn work() {
    let name = |text: &str| recorder::name(recorder::domain(Source::Rust, b"test"), text.as_bytes());
    let (tasks, to_close) = mpsc::channel();
    let annotate = |thread: u64| {
        let long = recorder::begin(name(&format!("thread {thread}"))).unwrap();
        for index in 0..RANGES {
            let number = Arg::new(recorder::label(b"number"), recorder::Value::Uint(thread * RANGES + index));
            recorder::end(recorder::begin_with(name("short"), &[number]).unwrap());
            if index % RANGES_PER_TASK == 0 {
                tasks.send(Some(recorder::open(Kind::Task, name("task"), None, &[]).unwrap())).unwrap();
            }
        }
        recorder::end(long);
    };
    thread::scope(|all| {
        all.spawn(|| to_close.into_iter().map_while(|key| key).for_each(|key| recorder::close(key, &[])));
        for first in (0..THREADS).step_by(2) {
            thread::scope(|two| {
                (first..first + 2).for_each(|thread| _ = two.spawn(move || annotate(thread)))
            });
        }
        tasks.send(None).unwrap();
    });
}

fn follow(keep_last: Option<u64>) {
    let folder = tempfile::tempdir().unwrap();
    let output = folder.path().as_os_str().as_encoded_bytes();
    recorder::configure(|| Settings { output, keep_last, log: Level::Quiet, ..Settings::DEFAULT });
    recorder::enable(Role::Program);
    assert!(recorder::is_recording());
    let mut follower = Follower::new(vec![folder.path().into()], u64::MAX);
    let (mut numbers, mut long_ranges, mut ended_tasks) = (Vec::new(), 0, HashSet::new());
    let mut add = |part: Trace| {
        for seen in part.read(&Selection::default(), Seen::default).unwrap().sinks {
            numbers.extend(seen.numbers);
            long_ranges += seen.long_ranges;
            ended_tasks.extend(seen.ended_tasks);
        }
    };
    add(follower.next_part(&Naming::Exact).unwrap());
    let working = thread::spawn(work);
    while !working.is_finished() {
        add(follower.next_part(&Naming::Exact).unwrap());
    }
    add(follower.next_part(&Naming::Exact).unwrap());

    numbers.sort_unstable();
    assert!(numbers.iter().copied().eq(0..THREADS * RANGES), "{} of {}", numbers.len(), THREADS * RANGES);
    assert_eq!((long_ranges, ended_tasks.len() as u64), (THREADS, THREADS * RANGES / RANGES_PER_TASK));
}

/// A process has one recorder, so each kind gets a process.
#[test]
fn each_event_comes_once() {
    const KEEP_LAST: &str = "FOLLOW_TEST_KEEP_LAST";
    if let Ok(size) = env::var(KEEP_LAST) {
        return follow(size.parse().ok());
    }
    for size in ["all", "67108864"] {
        let emulator = env::var("RANGEMARK_TEST_EMULATOR").unwrap_or_default();
        let mut words = emulator.split_whitespace().map(Into::into).chain([env::current_exe().unwrap()]);
        let done = Command::new(words.next().unwrap()).args(words).env(KEEP_LAST, size).output().unwrap();
        assert!(done.status.success(), "keeping {size}: {}", String::from_utf8_lossy(&done.stdout));
    }
}
