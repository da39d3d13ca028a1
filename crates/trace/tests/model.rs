//! Random programs, recorded by the real recorder and compared with a model that is only a list.

use std::collections::HashMap;

use rangemark_recorder::{self as recorder, Arg, EventName, Key, Lane, NAME_OF_TASK, Role, Settings, Token};
use rangemark_trace::{Event, Kind, Selection, Sink, Source, ThreadId, Trace, Value};

/// An event, with places in the list for ids, and the numbers of steps for times.
#[derive(Clone, Debug, Default, PartialEq)]
struct Row {
    kind: &'static str,
    name: String,
    parent: Option<usize>,
    task: Option<usize>,
    number: Option<i64>,
    unfinished: bool,
}

#[derive(Default)]
struct Program {
    rows: Vec<Row>,
    /// The rows whose start (false) or end (true) was recorded, in order.
    moments: Vec<(usize, bool)>,
    /// The rows of the open ranges, oldest first.
    open: Vec<usize>,
    guards: Vec<(Token, usize)>,
    lanes: [Vec<Option<usize>>; 2],
    tasks: Vec<(Key, usize)>,
}

impl Program {
    fn start(&mut self, kind: Kind, name: &str, number: Option<i64>, task: Option<usize>) -> usize {
        let (name, unfinished) = (name.into(), kind != Kind::Mark);
        self.rows.push(Row {
            kind: kind.as_str(),
            name,
            parent: self.open.last().copied(),
            task,
            number,
            unfinished,
        });
        let row = self.rows.len() - 1;
        self.moments.push((row, false));
        self.open.extend((kind == Kind::Range).then_some(row));
        row
    }

    fn finish(&mut self, row: usize) {
        self.rows[row].unfinished = false;
        self.moments.push((row, true));
        self.open.retain(|&open| open != row);
    }

    fn step(&mut self, random: &mut fastrand::Rng) {
        let (which, paused) = (random.usize(..2), recorder::is_paused());
        let domain = recorder::domain(Source::Rust, [b"one", b"two"][which]);
        let text = &format!("n{}", random.u8(..40));
        let inline = EventName::Inline(domain, text.as_bytes());
        let name = if random.u8(..3) == 0 { inline } else { inline.intern().into() };
        let number = (random.u8(..4) == 0).then(|| random.i64(..) >> random.u8(..64));
        let args = number.map(|number| Arg::new(recorder::label(b"n"), recorder::Value::Int(number)));
        // Mostly the newest, as programs do.
        let mut pick = |count: usize| {
            count.checked_sub(1).map(|last| if random.u8(..4) == 0 { random.usize(..count) } else { last })
        };
        let (guard, task) = (pick(self.guards.len()), pick(self.tasks.len()));
        match (random.u8(..100), guard, task) {
            (0..25, ..) => {
                let token = recorder::begin_with(name, args.as_slice());
                assert_eq!(token.is_none(), paused);
                let guard = token.map(|token| (token, self.start(Kind::Range, text, number, None)));
                self.guards.extend(guard);
            }
            (25..55, Some(guard), _) => {
                let (token, row) = self.guards.remove(guard);
                recorder::end(token);
                self.finish(row);
            }
            (55..65, ..) => {
                recorder::push(Lane::of(domain), name);
                let row = (!paused).then(|| self.start(Kind::Range, text, None, None));
                self.lanes[which].push(row);
            }
            (65..76, ..) if !self.lanes[which].is_empty() => {
                recorder::pop(Lane::of(domain));
                self.lanes[which].pop().flatten().into_iter().for_each(|row| self.finish(row));
            }
            (76..80, ..) => {
                let task = recorder::open(Kind::Task, name, None, args.as_slice())
                    .map(|key| (key, self.start(Kind::Task, text, number, None)));
                self.tasks.extend(task);
            }
            (80..84, _, Some(task)) => {
                let (key, row) = self.tasks.remove(task);
                recorder::close(key, &[]);
                self.finish(row);
            }
            (84..88, _, Some(task)) => {
                let (key, row) = self.tasks[task];
                let (name, text) = match name {
                    EventName::Interned(name) => (name, text.clone()),
                    EventName::Inline(..) => (&NAME_OF_TASK, self.rows[row].name.clone()),
                };
                let guard = recorder::enter(key, name, &[])
                    .map(|token| (token, self.start(Kind::Range, &text, None, Some(row))));
                self.guards.extend(guard);
            }
            (88..91, Some(guard), _) if number.is_some() => {
                assert!(recorder::annotate(self.guards[guard].0, args.as_slice()));
                self.rows[self.guards[guard].1].number = number;
            }
            (91..94, ..) if !paused => {
                recorder::mark(name, args.as_slice());
                self.start(Kind::Mark, text, number, None);
            }
            (94, ..) => recorder::pause(),
            (95.., ..) => recorder::resume(),
            _ => {}
        }
    }
}

/// Keeps the events, and checks that the stacked ones nest in time order.
#[derive(Default)]
struct Keep {
    events: Vec<(Event<'static>, rangemark_trace::Details)>,
    stacks: HashMap<ThreadId, (Vec<u64>, u64)>,
}

impl Keep {
    fn at(&mut self, thread: ThreadId, ns: u64) -> &mut Vec<u64> {
        let (stack, now) = self.stacks.entry(thread).or_default();
        assert!(std::mem::replace(now, ns) <= ns, "out of order");
        stack
    }
}

impl Sink for Keep {
    const NESTED: bool = true;

    fn begin(&mut self, range: &Event<'_>) {
        self.at(range.thread, range.start_ns).push(range.id);
    }

    fn event(&mut self, event: &Event<'_>) {
        if event.stacked {
            assert_eq!(self.at(event.thread, event.end_ns).pop(), Some(event.id));
        }
        self.events
            .push((Event { details: rangemark_trace::Details::NONE, ..*event }, event.details.clone()));
    }
}

fn read(trace: &Trace, selection: &Selection) -> Vec<(Event<'static>, rangemark_trace::Details)> {
    let reading = trace.read(selection, Keep::default).unwrap();
    assert_eq!((reading.findings.lost, reading.findings.misuse, reading.findings.damaged), (0, 0, false));
    assert!(reading.sinks.iter().flat_map(|sink| sink.stacks.values()).all(|(stack, _)| stack.is_empty()));
    let mut events: Vec<_> = reading.sinks.into_iter().flat_map(|sink| sink.events).collect();
    events.sort_by_key(|(event, _)| event.id);
    events
}

fn compare(
    trace: &Trace,
    events: &[&(Event<'static>, rangemark_trace::Details)],
    program: &Program,
    seed: u64,
) {
    let place = |id: u64| events.binary_search_by_key(&id, |(event, _)| event.id).ok();
    assert_eq!(events.len(), program.rows.len(), "seed {seed}");
    for ((event, details), expected) in events.iter().zip(&program.rows) {
        let number = details
            .args
            .first()
            .map(|(_, value)| if let Value::Int(number) = value { *number } else { panic!("{value}") });
        let (name, task) = (trace.name(event.name).text.clone(), details.task.and_then(place));
        let row = Row {
            kind: event.kind.as_str(),
            name,
            parent: place(event.parent),
            task,
            number,
            unfinished: event.unfinished,
        };
        assert_eq!(&row, expected, "seed {seed}");
    }
    // Replaying the moments gives each range's self time: the time for which it was the newest open.
    let (mut open, mut own, mut now) = (Vec::new(), vec![0; events.len()], 0);
    let ends = (0..events.len()).rev().filter(|&row| program.rows[row].unfinished).map(|row| (row, true));
    for (row, is_end) in program.moments.iter().copied().chain(ends) {
        let event = &events[row].0;
        let ns = if is_end { event.end_ns } else { event.start_ns };
        assert!(ns >= now, "seed {seed}: row {row} is out of order");
        open.last().into_iter().for_each(|&newest: &usize| own[newest] += ns - now);
        now = ns;
        open.retain(|&other| other != row);
        open.extend((!is_end && event.kind == Kind::Range).then_some(row));
    }
    for ((event, _), own) in events.iter().zip(own).filter(|((event, _), _)| event.kind == Kind::Range) {
        assert_eq!(event.self_ns, own, "seed {seed}");
    }
}

#[test]
fn the_reader_gives_back_what_random_programs_did() {
    let folder = tempfile::tempdir().unwrap();
    let output = folder.path().as_os_str().as_encoded_bytes();
    recorder::configure(|| Settings { output, log: recorder::Level::Quiet, ..Settings::DEFAULT });
    recorder::enable(Role::Program);
    let scale: u64 = std::env::var("RANGEMARK_TEST_SCALE").map_or(1, |scale| scale.parse().unwrap());
    let run = |seed: u64| {
        let (mut program, mut random) = (Program::default(), fastrand::Rng::with_seed(seed));
        recorder::resume();
        recorder::name_thread(seed.to_string().as_bytes());
        // Every tenth outgrows all sizes of buffer.
        (0..if seed % 10 == 0 { 60_000 } else { random.usize(..2000) })
            .for_each(|_| program.step(&mut random));
        program
    };
    let programs: Vec<_> =
        (0..40 * scale).map(|seed| std::thread::spawn(move || run(seed)).join().unwrap()).collect();

    let trace = Trace::open(&[folder.path()]).unwrap();
    let events = read(&trace, &Selection::default());
    for (program, seed) in programs.iter().zip(0..) {
        let name = seed.to_string();
        compare(
            &trace,
            &events.iter().filter(|(event, _)| trace.thread(event.thread).name == name).collect::<Vec<_>>(),
            program,
            seed,
        );
    }

    let third = (trace.end_ns() - trace.start_ns()) / 3;
    let (from, to) = (trace.start_ns() + third, trace.end_ns() - third);
    let selection = Selection {
        from_ns: Some(from),
        to_ns: Some(to),
        min_duration_ns: 3000,
        filter: "-n1*".into(),
        ..Selection::default()
    };
    let is_selected = |event: &Event<'_>| {
        event.end_ns >= from
            && event.start_ns <= to
            && event.duration_ns() >= 3000
            && !trace.name(event.name).text.starts_with("n1")
    };
    let times = |(event, _): &(Event<'_>, _)| (event.id, event.start_ns, event.end_ns);
    let expected: Vec<_> = events.iter().filter(|(event, _)| is_selected(event)).map(times).collect();
    assert!(!expected.is_empty() && read(&trace, &selection).iter().map(times).eq(expected));
}
