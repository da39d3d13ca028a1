//! The index against the event stream, on random programs that use everything.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use fastrand::Rng;
use rangemark_trace::writer::{Field, Header, Step, TraceWriter};
use rangemark_trace::{Event, Kind, Selection, Sink, Source, Trace, Value};

use super::event::LaneEvent;
use super::node::Node;
use super::search::{EventAddress, SearchRequest};
use super::tile::{LaneRequest, TileRequest};
use super::tracks::{LaneId, TimelineIndex};
use super::walk::Visitor;
use crate::input::Input;

const STEPS: u64 = 60_000;

/// One recorder's part of threads 1 and 2. Only the first has more than ranges.
fn write_recorder(path: &Path, random: &mut Rng, steps: u64) {
    let mut writer = TraceWriter::create(path, &Header { pid: 1, ..Header::default() }, None).unwrap();
    let names = Vec::from_iter(
        (0..80).map(|n| writer.name(Source::Rust, "app", format!("n{n}").as_bytes()).unwrap()),
    );
    let key = writer.label("key").unwrap();
    for tid in [1, 2] {
        let thread = writer.thread(tid, "");
        let (mut ns, mut depth, mut tasks) = (1000, 0, Vec::new());
        for number in 1..=steps {
            ns += if random.u16(..5000) == 0 { 1_000_000 } else { random.u64(..40) } * (STEPS / steps);
            let name = names[random.usize(..names.len())];
            let mut fields = Vec::new();
            let step = match random.u16(..if tid == 1 { 1000 } else { 990 }) {
                990 if depth > 1 => Step::End(1),
                991 => Step::Instant(Kind::Mark, name),
                992 => {
                    fields.push(Field::Value(Value::Int(random.i64(..100))));
                    Step::Instant(Kind::Counter, names[0])
                }
                993..=994 => {
                    let kind = [Kind::Task, Kind::Kernel][random.usize(..2)];
                    tasks.push((number, kind, ns));
                    Step::Open(kind, name, number)
                }
                995..=998 if !tasks.is_empty() => {
                    let (key, kind, opened_ns) = tasks.remove(0);
                    if kind == Kind::Kernel {
                        fields
                            .extend([Field::Start(opened_ns), Field::End(opened_ns + (ns - opened_ns) / 8)]);
                    }
                    Step::Close(key)
                }
                999 if tasks.first().is_some_and(|task| task.1 == Kind::Task) => {
                    fields.push(Field::Task(tasks[0].0));
                    Step::Begin(name)
                }
                _ if random.usize(..8) < depth => Step::End(0),
                chance => {
                    fields.extend((chance < 50).then_some(Field::Arg(key, Value::Int(number as i64))));
                    Step::Begin(name)
                }
            };
            match step {
                Step::Begin(_) => depth += 1,
                Step::End(_) => depth -= 1,
                _ => {}
            }
            writer.step(thread, ns, step, &fields).unwrap();
        }
    }
    writer.finish().unwrap();
}

/// An event, with its self time and the number of its arguments.
type Row = (LaneEvent, u64, usize);

struct Rows(Vec<Row>);

impl Sink for Rows {
    const NESTED: bool = true;

    fn event(&mut self, event: &Event<'_>) {
        self.0.push((LaneEvent::of(event), event.self_ns, event.details.args.len()));
    }
}

struct Placed(Vec<(LaneId, LaneEvent)>);

impl Visitor for Placed {
    fn enters(&mut self, _: LaneId, _: &Node) -> bool {
        true
    }

    fn event(&mut self, lane: LaneId, event: &LaneEvent, _: &[u8]) {
        self.0.push((lane, *event));
    }
}

struct Case {
    trace: Trace,
    selection: Selection,
    index: TimelineIndex,
    /// By id.
    rows: Vec<Row>,
    /// By lane and time.
    placed: Vec<(LaneId, LaneEvent)>,
}

fn for_each_case(check: impl Fn(&Case, &mut Rng)) {
    let filtered = Selection { filter: "-n1*".into(), min_duration_ns: 20, ..Selection::default() };
    let window = Selection { from_ns: Some(2_000_000), to_ns: Some(7_000_000), ..Selection::default() };
    for (seed, recorders, selection) in
        [(1, 1, Selection::default()), (2, 2, Selection::default()), (3, 1, filtered), (4, 1, window)]
    {
        let (folder, mut random) = (tempfile::tempdir().unwrap(), Rng::with_seed(seed));
        for (file, steps) in [("a.rmk", STEPS), ("b.rmk", STEPS / 200)].into_iter().take(recorders) {
            write_recorder(&folder.path().join(file), &mut random, steps);
        }
        let input = Input {
            title: String::new(),
            trace: Trace::open(&[folder.path()]).unwrap(),
            selection,
            samples: None,
        };
        let index = TimelineIndex::build(input.events(&AtomicU64::new(0))).unwrap();
        let sinks = input.trace.read(&input.selection, || Rows(Vec::new())).unwrap().sinks;
        let mut rows = Vec::from_iter(sinks.into_iter().flat_map(|sink| sink.0));
        rows.sort_by_key(|(event, ..)| event.id);
        let mut placed = Placed(Vec::new());
        index.walk(&input.trace, &index.lanes_of(0..index.tracks.len()), &mut placed).unwrap();
        placed.0.sort_by_key(|(lane, event)| (*lane, event.start_ns, event.duration_ns));
        check(
            &Case { trace: input.trace, selection: input.selection, index, rows, placed: placed.0 },
            &mut random,
        );
    }
}

impl Case {
    fn address(&self, lane: LaneId, event: &LaneEvent) -> EventAddress {
        let start = self.index.clock.to_page(event.start_ns) as f64;
        EventAddress { track: self.index.tracks[lane.track].key.clone(), lane: lane.lane, start }
    }
}

#[test]
fn every_event_is_in_one_lane_and_overlaps_nothing_there() {
    for_each_case(|case, _| {
        let essence =
            |event: &LaneEvent| (event.id, event.start_ns, event.duration_ns, event.name, event.kind);
        let mut placed = Vec::from_iter(case.placed.iter().map(|(_, event)| essence(event)));
        placed.sort_unstable();
        assert!(
            placed.len() > 10_000
                && placed.into_iter().eq(case.rows.iter().map(|(event, ..)| essence(event)))
        );
        for pair in case.placed.windows(2) {
            assert!(pair[0].0 != pair[1].0 || pair[0].1.end_ns() <= pair[1].1.start_ns, "{pair:?}");
        }
        let runs = case
            .index
            .tracks
            .iter()
            .flat_map(|track| track.lanes.iter().flatten())
            .filter(|tree| tree.runs_of.is_some());
        assert!(runs.map(|tree| tree.root.count).sum::<u64>() > case.rows.len() as u64 * 3 / 4);
    });
}

#[test]
fn a_picture_has_every_event_of_its_window_and_few_boxes() {
    const BINS: u32 = 50;
    for_each_case(|Case { trace, index, placed, .. }, random| {
        let ids = index.lanes_of(0..index.tracks.len());
        for _ in 0..15 {
            let from_ns = placed[random.usize(..placed.len())].1.start_ns;
            let to_ns = from_ns + (1 << random.u8(4..25));
            let lanes = ids.iter().map(|id| LaneRequest {
                track: index.tracks[id.track].key.clone(),
                lane: id.lane,
                bins: BINS,
            });
            let [from, to] = [from_ns, to_ns].map(|ns| index.clock.to_page(ns) as f64);
            let tile = index.tile(trace, &TileRequest { from, to, lanes: lanes.collect() }).unwrap();
            let slack_ns = 2 * ((to_ns - from_ns) / u64::from(BINS) + 1);
            for (id, boxes) in ids.iter().zip(&tile.lanes) {
                let lane = &placed[placed.partition_point(|(lane, _)| lane < id)
                    ..placed.partition_point(|(lane, _)| lane <= id)];
                let within = |slack_ns| {
                    let reaches = move |event: &&LaneEvent| {
                        event.end_ns() + slack_ns >= from_ns && event.start_ns <= to_ns + slack_ns
                    };
                    lane.iter().map(|(_, event)| event).filter(reaches)
                };
                let nodes = boxes
                    .iter()
                    .map(|tile_box| tile_box.node)
                    .filter(|node| node.end_ns + slack_ns >= from_ns);
                let count = nodes.clone().map(|node| node.count as usize).sum();
                assert!((within(0).count()..=within(slack_ns).count()).contains(&count));
                assert!(
                    nodes.map(|node| node.longest_ns).max() >= within(0).map(|event| event.duration_ns).max()
                );
                assert!(boxes.len() <= 2 * BINS as usize + 4);
            }
        }
    });
}

#[test]
fn an_event_has_the_details_that_the_stream_gives_it() {
    for_each_case(|case, random| {
        let Case { trace, index, rows, placed, .. } = case;
        let row = |id| rows[rows.binary_search_by_key(&id, |(event, ..)| event.id).unwrap()];
        for _ in 0..60 {
            let (lane, event) = &placed[random.usize(..placed.len())];
            let found = index.event_at(trace, &case.address(*lane, event)).unwrap().unwrap();
            assert!(found.event.id == event.id || event.duration_ns == 0);
            let (details, (expected, self_ns, args)) =
                (index.details(trace, &found).unwrap(), row(found.event.id));
            assert_eq!(details["args"].as_array().unwrap().len(), args);
            assert!(details["self_ns"] == self_ns || expected.kind() != Kind::Range);
            let parent_start =
                (expected.parent != 0).then(|| index.clock.to_page(row(expected.parent).0.start_ns));
            assert_eq!(details["parent"]["start"].as_i64(), parent_start, "{expected:?}");
        }
    });
}

#[test]
fn a_search_goes_through_the_matches_in_order_both_ways_and_around() {
    for_each_case(|case, random| {
        let Case { trace, index, placed, .. } = case;
        let is_match =
            |(_, event): &&(LaneId, LaneEvent)| trace.names[event.name as usize].text.starts_with("n7");
        let mut expected = Vec::from_iter(placed.iter().filter(is_match));
        let count = expected.len() as u64;
        expected.sort_by_key(|(lane, event)| (event.start_ns, *lane));
        expected.dedup_by_key(|(lane, event)| (event.start_ns, *lane));
        let length = expected.len();
        for position in [0, length - 1].into_iter().chain((0..10).map(|_| random.usize(..length))) {
            for (is_backward, step) in [(false, 1), (true, length - 1)] {
                let after = Some(case.address(expected[position].0, &expected[position].1));
                let request = SearchRequest { pattern: " N7* ".into(), is_backward, after, from: 0.0 };
                let (matches, found) = index.find_next(trace, &request).unwrap();
                let ((lane, next), found) = (expected[(position + step) % length], found.unwrap());
                assert_eq!((matches, found.lane, found.event.start_ns), (count, *lane, next.start_ns));
            }
        }
    });
}

#[test]
fn a_stretch_is_the_same_from_fewer_blocks() {
    for_each_case(|Case { trace, selection, index, placed, .. }, random| {
        let read = |selection: &Selection| {
            let bytes = AtomicU64::new(0);
            let sinks = trace.read_with_progress(selection, &bytes, || Rows(Vec::new())).unwrap().sinks;
            let essence = |(event, self_ns, _): Row| {
                (event.start_ns, event.duration_ns, event.name, event.kind, self_ns)
            };
            let mut rows = Vec::from_iter(sinks.into_iter().flat_map(|sink| sink.0).map(essence));
            rows.sort_unstable();
            (rows, bytes.load(Ordering::Relaxed))
        };
        let mut least_bytes = u64::MAX;
        for _ in 0..8 {
            let from =
                index.clock.to_page(placed[random.usize(..placed.len())].1.start_ns.max(index.span_ns.start))
                    as f64;
            let stretch =
                index.stretch(trace, selection, from, from + f64::from(1 << random.u8(6..16))).unwrap();
            let (rows, bytes) = read(&stretch);
            assert_eq!(rows, read(&Selection { keyed_records_ns: None, ..stretch }).0);
            least_bytes = least_bytes.min(bytes);
        }
        assert!(least_bytes < trace.bytes() / 2);
    });
}
