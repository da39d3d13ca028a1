//! Files that are cut, damaged, foreign or from a later release.

use std::fs;
use std::ops::Range;
use std::path::Path;

use rangemark_format::block::{self, BlockHead, HEAD_SIZE};
use rangemark_format::header;
use rangemark_trace::writer::{Header, Step, TraceWriter};
use rangemark_trace::{Error, Event, Findings, Selection, Sink, Source, Trace};

/// Start, end, depth and whether unfinished.
type Row = (u64, u64, u32, bool);

struct Rows(Vec<Row>);

impl Sink for Rows {
    fn event(&mut self, event: &Event<'_>) {
        self.0.push((event.start_ns, event.end_ns, event.depth, event.unfinished));
    }
}

fn read(path: &Path, bytes: &[u8]) -> Result<(Vec<Row>, Findings), Error> {
    // Overwriting would make the file system flush.
    fs::remove_file(path).unwrap();
    fs::write(path, bytes).unwrap();
    let reading = Trace::open(&[path])?.read(&Selection::default(), || Rows(Vec::new()))?;
    let mut rows: Vec<_> = reading.sinks.into_iter().flat_map(|sink| sink.0).collect();
    rows.sort_unstable();
    Ok((rows, reading.findings))
}

/// Each thread has a range around `inner` others, in a span of time of its own.
fn write(path: &Path, threads: u64, inner: u64) -> Vec<u8> {
    let mut writer = TraceWriter::create(path, &Header::default(), None).unwrap();
    let name = writer.name(Source::Rust, "app", b"step").unwrap();
    for index in 0..threads {
        let (thread, start) = (writer.thread(index as u32, ""), index * 1_000_000);
        let steps = (0..inner).flat_map(|_| [Step::Begin(name), Step::End(0)]);
        for (step, ns) in [Step::Begin(name)].into_iter().chain(steps).chain([Step::End(0)]).zip(start..) {
            writer.step(thread, ns, step, &[]).unwrap();
        }
    }
    writer.finish().unwrap();
    fs::read(path).unwrap()
}

fn event_blocks(bytes: &[u8]) -> Vec<Range<usize>> {
    let heads = (header::SIZE..bytes.len()).filter_map(|at| Some((at, BlockHead::decode(&bytes[at..])?)));
    heads
        .filter(|(_, head)| head.kind == block::EVENTS)
        .map(|(at, head)| at..at + HEAD_SIZE + head.length as usize)
        .collect()
}

fn rows_of(all: &[Row], blocks: &[Range<usize>], is_intact: impl Fn(&Range<usize>) -> bool) -> Vec<Row> {
    all.iter().filter(|row| is_intact(&blocks[row.0 as usize / 1_000_000])).copied().collect()
}

#[test]
fn damage_at_any_byte_costs_one_block_at_most_and_is_told() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.rmk");
    let good = write(&path, 3, 2);
    let (blocks, (all, findings)) = (event_blocks(&good), read(&path, &good).unwrap());
    assert_eq!((all.len(), findings), (9, Findings::default()));
    // A larger version number is refused, as the last test shows.
    for at in (0..good.len()).filter(|at| !(8..12).contains(at)) {
        let mut bad = good.clone();
        bad[at] ^= 0x51;
        let (rows, findings) = read(&path, &bad).unwrap();
        assert_eq!(rows, rows_of(&all, &blocks, |block| !block.contains(&at)), "byte {at}");
        assert!(
            at < header::SIZE
                || findings.damaged && findings.notes.iter().any(|note| note.contains("skipped")),
            "byte {at}"
        );
    }
}

#[test]
fn a_file_cut_at_any_byte_gives_the_blocks_before_and_says_so() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.rmk");
    let good = write(&path, 3, 2);
    let (blocks, (all, _)) = (event_blocks(&good), read(&path, &good).unwrap());
    for length in 0..good.len() {
        let (rows, findings) = read(&path, &good[..length]).unwrap();
        assert_eq!(rows, rows_of(&all, &blocks, |block| block.end <= length), "length {length}");
        assert!(findings.damaged && findings.notes[0].contains("a.rmk"), "length {length}");
    }
}

#[test]
fn a_range_spans_a_missing_block_and_later_ones_still_nest_in_it() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.rmk");
    let good = write(&path, 1, 22_500);
    for block in &event_blocks(&good)[..2] {
        let mut bad = good.clone();
        bad[block.clone()].fill(0);
        let (rows, findings) = read(&path, &bad).unwrap();
        assert_eq!(rows[0], (0, 45_001, 0, false));
        assert!(
            rows.len() > 13_500 && rows[1..].iter().all(|row| row.2 == 1 && (row.3 || row.1 == row.0 + 1))
        );
        assert_eq!(findings.notes, [format!("{}: damaged: 1 block of events skipped", path.display())]);
    }
}

#[test]
fn other_files_and_later_versions_are_refused_by_name() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.rmk");
    let mut bytes = write(&path, 1, 1);
    bytes[8] = 7;
    let refusal = |bytes: &[u8]| read(&path, bytes).unwrap_err().to_string();
    assert_eq!(
        refusal(&bytes),
        format!("{}: format version 7 is newer than this rangemark, which reads up to 2", path.display())
    );
    assert_eq!(refusal(b"{\"traceEvents\": []}"), format!("{}: not a rangemark trace", path.display()));
}
