//! Reading a window of time, or a thread in slices, gives what reading everything in order would.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use rangemark_trace::writer::{Field, Header, Step, TraceWriter};
use rangemark_trace::{Event, Kind, Selection, Sink, Source, Trace};

const STEPS: u64 = 400_000;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Row {
    start_ns: u64,
    end_ns: u64,
    name: String,
    self_ns: u64,
    id: u64,
    parent: u64,
}

struct Rows<'a, const NESTED: bool>(&'a Trace, Vec<Row>);

impl<const NESTED: bool> Sink for Rows<'_, NESTED> {
    const NESTED: bool = NESTED;

    fn event(&mut self, event: &Event<'_>) {
        let Event { start_ns, end_ns, self_ns, id, parent, .. } = *event;
        let name = self.0.name(event.name).text.clone();
        self.1.push(Row { start_ns, end_ns, name, self_ns, id, parent });
    }
}

/// The rows, and the share of the bytes that were read.
fn read<const NESTED: bool>(trace: &Trace, selection: &Selection) -> (Vec<Row>, f64) {
    let bytes = AtomicU64::new(0);
    let reading = trace.read_with_progress(selection, &bytes, || Rows::<NESTED>(trace, Vec::new())).unwrap();
    let mut rows: Vec<_> = reading.sinks.into_iter().flat_map(|sink| sink.1).collect();
    rows.sort();
    (rows, bytes.load(Ordering::Relaxed) as f64 / trace.bytes() as f64)
}

/// A range at depth 1 lasts many blocks, and one at depth 3 a few records. `last` is the last record's.
fn write(folder: &Path, last: Option<(Kind, &[Field])>) -> Trace {
    write_steps(folder, STEPS, last)
}

fn write_steps(folder: &Path, steps: u64, last: Option<(Kind, &[Field])>) -> Trace {
    let mut random = fastrand::Rng::with_seed(3);
    let mut writer = TraceWriter::create(&folder.join("a.rmk"), &Header::default(), None).unwrap();
    let names = ["main", "step", "part", "leaf", "leaf"]
        .map(|name| writer.name(Source::Rust, "app", name.as_bytes()).unwrap());
    let thread = writer.thread(1, "");
    let mut depth = 0;
    for step in 1..=steps {
        let ends = [0.0, 0.0, 0.05, 0.0002, 0.9, 1.0][depth] > random.f64();
        let what = if ends { Step::End(0) } else { Step::Begin(names[depth]) };
        depth = if ends { depth - 1 } else { depth + 1 };
        writer.step(thread, step * 10, what, &[]).unwrap();
        // A step ends with its part, now and then.
        if ends && depth == 2 && random.u8(..4) == 0 {
            writer.step(thread, step * 10 + 1, Step::End(0), &[]).unwrap();
            depth = 1;
        }
    }
    for _ in 0..depth {
        writer.step(thread, steps * 10 + 5, Step::End(0), &[]).unwrap();
    }
    if let Some((kind, fields)) = last {
        let step =
            if kind == Kind::Mark { Step::Instant(kind, names[0]) } else { Step::Open(kind, names[0], 1) };
        writer.step(thread, steps * 10 + 5, step, fields).unwrap();
    }
    writer.finish().unwrap();
    Trace::open(&[folder]).unwrap()
}

fn windows() -> Vec<(u64, u64)> {
    let mut random = fastrand::Rng::with_seed(4);
    let starts = (0..6).map(|_| random.u64(..STEPS * 10)).collect::<Vec<_>>();
    starts.into_iter().map(|from| (from, from + 2 + random.u64(..20_000))).collect()
}

#[test]
fn what_reaches_into_a_window_keeps_its_ids_times_and_self_time() {
    let folder = tempfile::tempdir().unwrap();
    let trace = write(folder.path(), None);
    for filter in ["", "-step", "-step,-part"] {
        let whole = Selection { filter: filter.into(), ..Selection::default() };
        let (all, _) = read::<false>(&trace, &whole);
        let mut least_share = 1.0_f64;
        for (from, to) in windows() {
            let window = Selection { from_ns: Some(from), to_ns: Some(to), ..whole.clone() };
            let expected: Vec<_> =
                all.iter().filter(|row| row.end_ns >= from && row.start_ns <= to).cloned().collect();
            let (rows, share) = read::<false>(&trace, &window);
            assert!(rows == expected && read::<true>(&trace, &window).0 == expected, "{filter} {from} {to}");
            least_share = least_share.min(share);
        }
        assert!(least_share < 0.8 || !filter.is_empty(), "{least_share}");
    }
}

#[test]
fn a_clipped_window_has_the_part_of_each_range_that_is_within_it() {
    for last in [None, Some((Kind::Task, &[][..]))] {
        let folder = tempfile::tempdir().unwrap();
        let trace = write(folder.path(), last);
        let (all, _) = read::<false>(&trace, &Selection::default());
        for (from, to) in windows() {
            let window =
                Selection { from_ns: Some(from), to_ns: Some(to), is_clipped: true, ..Selection::default() };
            let within = all.iter().filter(|row| row.end_ns > from && row.start_ns < to);
            let mut expected: Vec<_> =
                within.map(|row| (row.start_ns.max(from), row.end_ns.min(to), &row.name)).collect();
            expected.sort();
            for (rows, share) in [read::<false>(&trace, &window), read::<true>(&trace, &window)] {
                assert!(
                    rows.iter().map(|row| (row.start_ns, row.end_ns, &row.name)).eq(expected.iter().copied())
                );
                assert_eq!(rows.iter().map(|row| row.self_ns).sum::<u64>(), to - from);
                assert!(share < 0.1 || last.is_some(), "{share}");
            }
        }
    }
}

#[test]
fn an_event_with_a_time_of_its_own_is_found_in_any_block() {
    let folder = tempfile::tempdir().unwrap();
    let trace = write(folder.path(), Some((Kind::Mark, &[Field::Start(1005)])));
    let window =
        Selection { from_ns: Some(1001), to_ns: Some(1009), is_clipped: true, ..Selection::default() };
    assert!(read::<false>(&trace, &window).0.iter().any(|row| row.start_ns == 1005));
}

#[test]
fn slices_give_each_range_its_times_and_a_damaged_block_changes_nothing_about_that() {
    let folder = tempfile::tempdir().unwrap();
    let mut trace = write_steps(folder.path(), 4 * STEPS, None);
    let times = |rows: &[Row]| Vec::from_iter(rows.iter().map(|row| (row.start_ns, row.end_ns, row.self_ns)));
    let file = folder.path().join("a.rmk");
    let mut bytes = std::fs::read(&file).unwrap();
    for damage_at in [None, Some(bytes.len() / 3 - 30_000), Some(bytes.len() / 2)] {
        if let Some(offset) = damage_at {
            bytes[offset] ^= 1;
            std::fs::write(&file, &bytes).unwrap();
            trace = Trace::open(&[folder.path()]).unwrap();
        }
        let (all, progress) = (Selection::default(), AtomicU64::new(0));
        let reading = trace.read_sliced(&all, &progress, || Rows::<false>(&trace, Vec::new())).unwrap();
        let mut sliced: Vec<_> = reading.sinks.into_iter().flat_map(|sink| sink.1).collect();
        sliced.sort();
        let (in_order, _) = read::<false>(&trace, &all);
        assert!(times(&sliced) == times(&in_order), "{damage_at:?}");
        assert_eq!(progress.load(Ordering::Relaxed), trace.bytes());
        // A slice does not know the ids of the ranges around it, which shows that there were slices.
        assert!(damage_at.is_some() || sliced != in_order);
    }
}
