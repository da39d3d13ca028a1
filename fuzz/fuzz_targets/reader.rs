//! Mutation would hardly ever pass a checksum, so the input is made into files whose checksums are right
//! and whose contents are anything.
#![no_main]

use std::collections::HashMap;
use std::fs;

use libfuzzer_sys::arbitrary::{Result, Unstructured};
use rangemark_format::Encoder;
use rangemark_format::block::{self, BlockHead, NameEntry};
use rangemark_format::header::{self, Anchor, Header};
use rangemark_format::record::Action;
use rangemark_trace::{Event, Selection, Sink, ThreadId, Trace};

/// Checks what the reader promises whatever the file holds.
struct Check<'a>(&'a Trace, HashMap<ThreadId, Vec<u64>>);

impl Sink for Check<'_> {
    const NESTED: bool = true;

    fn begin(&mut self, range: &Event<'_>) {
        self.1.entry(range.thread).or_default().push(range.id);
    }

    fn event(&mut self, event: &Event<'_>) {
        assert!(event.id > 0 && event.self_ns <= event.duration_ns());
        let _ = (self.0.name(event.name), self.0.process_of(event.thread));
        event
            .details
            .args
            .iter()
            .map(|arg| arg.0)
            .chain(event.details.device)
            .for_each(|name| _ = self.0.name(name));
        if event.stacked {
            assert_eq!(self.1.entry(event.thread).or_default().pop(), Some(event.id));
        }
    }
}

/// Mostly small, so that ids and times meet; sometimes anything.
fn number(input: &mut Unstructured<'_>) -> Result<u64> {
    match input.arbitrary::<u8>()? {
        255 => input.arbitrary(),
        small => Ok(small.into()),
    }
}

fn words(input: &mut Unstructured<'_>, count: usize, body: &mut Vec<u8>) -> Result<()> {
    for _ in 0..count {
        body.word(number(input)? as u32);
    }
    Ok(())
}

fn records(input: &mut Unstructured<'_>) -> Result<Vec<u8>> {
    let mut body = Vec::new();
    for _ in 0..input.arbitrary::<u8>()? {
        let choice: u8 = input.arbitrary()?;
        let length = usize::from(choice >> 4);
        match choice % 16 {
            0 | 1 => Action::Begin { name: 30 + length as u32 }.write(&mut body, number(input)? as u32),
            2 => Action::End { newer: 0 }.write(&mut body, number(input)? as u32),
            3 => words(input, length, &mut body)?,
            other => {
                // Any words after a first word of one of the types 1 to 12. Those from 5 to 11 are timed.
                let record_type = u32::from(other) - 3;
                let timed_bit = u32::from((5..=11).contains(&record_type));
                body.word((length as u32) << 10 | record_type << 3 | timed_bit << 2 | 3);
                words(input, length, &mut body)?;
            }
        }
    }
    Ok(body)
}

fn file(input: &mut Unstructured<'_>, bytes: &mut Vec<u8>) -> Result<()> {
    let choice: u8 = input.arbitrary()?;
    let bit = |index: u8| choice >> index & 1;
    let about = Header {
        is_format_1: bit(4) == 1,
        clock: bit(0).into(),
        boot: bit(1).into(),
        flags: u32::from(bit(2)) * 2,
        ring_size: u64::from(bit(3)) * 512,
        ..Header::default()
    };
    bytes.extend(about.encode());
    bytes[header::RING_CURSOR + 1] = input.arbitrary()?;
    for slot in 0..usize::from(choice >> 6) {
        let anchor = Anchor {
            tick: number(input)?,
            boot_ns: number(input)?,
            raw_ns: number(input)?,
            real_ns: number(input)?,
        };
        bytes[header::ANCHORS + slot * Anchor::SIZE..][..Anchor::SIZE]
            .copy_from_slice(anchor.encode().map(u64::to_le_bytes).as_flattened());
    }
    while !input.is_empty() {
        let choice: u8 = input.arbitrary()?;
        let (kind, mut body) = (u16::from(choice % 12), Vec::new());
        match kind {
            0 => break,
            block::EVENTS | block::BUFFER => body = records(input)?,
            block::NAME => {
                let name = NameEntry {
                    id: number(input)? as u32,
                    domain: number(input)? as u32,
                    source: input.int_in_range(0..=7)?,
                    text: input.bytes(usize::from(choice >> 4))?,
                    ..NameEntry::default()
                };
                body.resize(name.size(), 0);
                name.encode(&mut body);
            }
            _ => words(input, usize::from(choice >> 3), &mut body)?,
        }
        let (tid, stream, flags) =
            (u32::from(choice >> 7), u32::from(choice >> 6), u16::from(choice >> 3 & 7));
        let head = BlockHead {
            kind,
            flags,
            tid,
            stream,
            sequence: number(input)?,
            first_tick: number(input)?,
            boot_ns: number(input)?,
            last_tick: number(input)?,
            ..BlockHead::default()
        };
        if kind == block::BUFFER {
            bytes.extend(
                BlockHead { kind, length: (block::HEAD_SIZE + body.len()) as u32, ..BlockHead::default() }
                    .encode(),
            );
            let mut inner = BlockHead { kind: block::EVENTS, ..head }.encode();
            inner[block::LENGTH..][..4].copy_from_slice(&(body.len() as u32).to_le_bytes());
            bytes.extend(inner);
        } else {
            bytes.extend(head.sealed(&body).encode());
        }
        bytes.extend(body);
    }
    Ok(())
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let folder = std::env::temp_dir().join(format!("rangemark-fuzz-{}", std::process::id()));
    fs::create_dir_all(&folder).unwrap();
    let mut input = Unstructured::new(input);
    let (damage, least): ([u16; 2], u8) = input.arbitrary().unwrap_or_default();
    for name in ["a.rmk", "b.rmk"] {
        let mut bytes = Vec::new();
        let _ = file(&mut input, &mut bytes);
        bytes.get_mut(usize::from(damage[0])).map(|byte| *byte ^= least).unwrap_or_default();
        bytes.truncate(usize::from(!damage[1]));
        fs::write(folder.join(name), bytes).unwrap();
    }
    if let Ok(trace) = Trace::open(&[&folder]) {
        let selection = Selection { min_duration_ns: u64::from(least % 4), ..Selection::default() };
        let reading = trace.read(&selection, || Check(&trace, HashMap::new())).unwrap();
        assert!(reading.sinks.iter().flat_map(|sink| sink.1.values()).all(Vec::is_empty));
        rangemark_trace::summary(&folder).unwrap();
    }
    fs::remove_dir_all(&folder).unwrap();
});
