//! What a later release may add to format 2 is passed over with a note, and costs nothing that is known.

use rangemark_format::argument::{EncodedArgument, RawValue, key};
use rangemark_format::block::{self, BlockHead, KindAndName, NameEntry};
use rangemark_format::header::{self, Header};
use rangemark_format::record::{Action, ListRecord};
use rangemark_format::{Encoder, Kind};
use rangemark_trace::{Event, Findings, Selection, Sink, Trace};

const DOMAIN: u32 = 32;
const STEP: u32 = 33;
const COUNT: u32 = 34;
const LATER_KIND: KindAndName = KindAndName(13 << 28 | STEP);

struct FileBytes(Vec<u8>);

impl FileBytes {
    /// With the range name `step`, from this source, and the label `count`.
    fn new(source: u32) -> Self {
        let mut file = Self(Header::default().encode().into());
        file.0[header::STATE] = header::STATE_EXITED as u8;
        for (id, domain, source, text) in
            [(DOMAIN, 0, source, "app"), (STEP, DOMAIN, source, "step"), (COUNT, 0, 0, "count")]
        {
            let name = NameEntry { id, domain, source, text: text.as_bytes(), ..NameEntry::default() };
            let mut body = vec![0; name.size()];
            name.encode(&mut body);
            file.add_block(block::NAME, &body);
        }
        file
    }

    fn add_block(&mut self, kind: u16, body: &[u8]) {
        let head = BlockHead { kind, flags: block::FLAG_KEYED, sequence: 1, ..BlockHead::default() };
        self.0.extend(head.sealed(body).encode());
        self.0.extend(body);
    }

    /// Reads it with a range from 10 to 11 ticks after whatever `fill` puts inside it.
    fn read(mut self, fill: impl FnOnce(&mut Vec<u8>)) -> (Vec<String>, Findings) {
        let mut body = Vec::new();
        Action::Begin { name: STEP }.write(&mut body, 10);
        fill(&mut body);
        Action::End { newer: 0 }.write(&mut body, 1);
        self.add_block(block::EVENTS, &body);
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, self.0).unwrap();
        let trace = Trace::open(&[&file]).unwrap();
        let mut reading = trace.read(&Selection::default(), || Lines(&trace, Vec::new())).unwrap();
        (reading.sinks.remove(0).1, reading.findings)
    }
}

struct Lines<'a>(&'a Trace, Vec<String>);

impl Sink for Lines<'_> {
    fn event(&mut self, event: &Event<'_>) {
        let source = self.0.name(event.name).source.as_str();
        let mut line = format!("{source} {} {}..{}", event.kind.as_str(), event.start_ns, event.end_ns);
        for (key, value) in &event.details.args {
            line += &format!(" {}={value}", self.0.name(*key).text);
        }
        self.1.push(line);
    }
}

fn arguments(body: &mut Vec<u8>, arguments: &[(u32, RawValue<'_>)]) {
    let list = ListRecord::arguments(body);
    for &(key, value) in arguments {
        EncodedArgument::new(key, value).write(body);
    }
    list.finish(body);
}

fn left_out(what: &str) -> Findings {
    let note = format!("left out, since only a later rangemark knows their kind: {what}");
    Findings { notes: vec![note], ..Findings::default() }
}

#[test]
fn a_source_is_not_taken_for_rust() {
    let (events, findings) = FileBytes::new(40).read(|_| {});
    assert_eq!(events, ["unknown range 10..11"]);
    assert_eq!(
        findings.notes,
        ["some events are from a source that only a later rangemark knows, shown as `unknown`"]
    );
}

#[test]
fn events_of_a_new_kind_are_counted_and_keep_their_arguments_to_themselves() {
    let task = KindAndName::new(Kind::Task, STEP);
    let (events, findings) = FileBytes::new(0).read(|body| {
        arguments(body, &[(COUNT, RawValue::Int(1))]);
        Action::Instant(LATER_KIND).write(body, 1);
        // Its close must not end the task that has the same key.
        Action::Open { what: task, key: 7 }.write(body, 1);
        Action::Open { what: LATER_KIND, key: 7 }.write(body, 1);
        Action::Close { key: 7 }.write(body, 1);
        Action::Close { key: 7 }.write(body, 1);
        // One turns out to be of the new kind at its close, and one never closes.
        Action::Open { what: task, key: 8 }.write(body, 1);
        arguments(body, &[(key::KIND, RawValue::Int(13))]);
        Action::Close { key: 8 }.write(body, 1);
        Action::Open { what: LATER_KIND, key: 9 }.write(body, 1);
    });
    assert_eq!(events, ["rust task 12..15", "rust range 10..19"]);
    assert_eq!(findings, left_out("4 events"));
}

#[test]
fn a_new_record_still_advances_the_time() {
    let (events, findings) = FileBytes::new(0).read(|body| {
        arguments(body, &[(COUNT, RawValue::Int(1))]);
        // Type 99, timed, with 5 ticks and one more word. Then type 98, not timed, with one word.
        for word in [2 << 10 | 99 << 3 | 4 | 3, 5, 0, 1 << 10 | 98 << 3 | 3, 7] {
            body.word(word);
        }
    });
    assert_eq!(events, ["rust range 10..16"]);
    assert_eq!(findings, left_out("2 records"));
}

#[test]
fn arguments_after_a_new_type_or_field_are_kept() {
    let later = [(COUNT, RawValue::Unknown(14, b"later")), (31, RawValue::Int(1)), (COUNT, RawValue::Int(2))];
    let (events, findings) = FileBytes::new(0).read(|body| arguments(body, &later));
    assert_eq!(events, ["rust range 10..11 count=2"]);
    assert_eq!(findings, left_out("2 arguments"));
}

#[test]
fn a_new_block_is_no_damage() {
    let mut file = FileBytes::new(0);
    file.add_block(999, b"anything");
    assert_eq!(file.read(|_| {}), (vec!["rust range 10..11".into()], left_out("1 block")));
}

#[test]
fn new_counters_add_to_the_losses_and_the_misuse() {
    let mut file = FileBytes::new(0);
    for (number, count) in [(0, 1), (7, 2), (15, 3), (23, 4), (31, 5)] {
        file.0[header::COUNTS + 8 * number] = count;
    }
    let (_, findings) = file.read(|_| {});
    assert_eq!((findings.lost, findings.misuse), (8, 3));
    assert_eq!(
        findings.notes,
        [
            "1 event lost at the size limit",
            "2 events lost for a reason that only a later rangemark knows (counter 7)",
            "misuse: 3 wrong calls of a sort that only a later rangemark knows (counter 15)",
            "4 cases of something that only a later rangemark knows (counter 23)",
            "5 events lost for a reason that only a later rangemark knows (counter 31)",
        ]
    );
}
