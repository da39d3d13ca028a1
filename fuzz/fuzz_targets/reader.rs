//! Mutation would hardly ever pass a checksum, so the input is made into files whose checksums are right
//! and whose contents are anything.
#![no_main]

use std::collections::HashMap;
use std::fs;

use libfuzzer_sys::arbitrary::{Result, Unstructured};
use rangemark_recorder::format::block::{self, Head, NameHead};
use rangemark_recorder::format::header::{self, Anchor, Header};
use rangemark_recorder::format::record;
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

fn words(input: &mut Unstructured<'_>, count: usize, body: &mut Vec<u32>) -> Result<()> {
    for _ in 0..count {
        body.push(number(input)? as u32);
    }
    Ok(())
}

fn records(input: &mut Unstructured<'_>) -> Result<Vec<u32>> {
    let mut body = Vec::new();
    for _ in 0..input.arbitrary::<u8>()? {
        let choice: u8 = input.arbitrary()?;
        let length = usize::from(choice >> 4);
        match choice % 16 {
            0 => body.extend(record::short_begin(number(input)? as u32, 30 + length as u32)),
            1 => body.extend([(number(input)? as u32) << 2 | record::BEGIN, 30 + length as u32]),
            2 => body.push((number(input)? as u32) << 2 | record::END),
            3 => words(input, length, &mut body)?,
            kind => {
                body.push(record::first_word(
                    u32::from(kind) - 3,
                    u32::from(kind) - 3 > record::ARGS,
                    length,
                ));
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
        let (kind, mut body) = (u16::from(choice % 8), Vec::new());
        match kind {
            0 => break,
            block::EVENTS | block::BUFFER => body = records(input)?,
            block::NAME => {
                let lengths = [u32::from(choice >> 3), 0, 0];
                body.extend(
                    NameHead {
                        id: number(input)? as u32,
                        domain: number(input)? as u32,
                        source: input.int_in_range(0..=7)?,
                        line: 0,
                        lengths,
                    }
                    .encode(),
                );
                body.extend(input.arbitrary::<[u32; 8]>()?);
            }
            _ => words(input, usize::from(choice >> 3), &mut body)?,
        }
        let body: Vec<u8> = body.into_iter().flat_map(u32::to_le_bytes).collect();
        let (tid, stream, flags) =
            (u32::from(choice >> 7), u32::from(choice >> 6), u16::from(choice >> 3 & 7));
        let head = Head {
            kind,
            flags,
            tid,
            stream,
            sequence: number(input)?,
            first_tick: number(input)?,
            boot_ns: number(input)?,
            last_tick: number(input)?,
            ..Head::default()
        };
        if kind == block::BUFFER {
            bytes.extend(
                Head { kind, length: (block::HEAD_SIZE + body.len()) as u32, ..Head::default() }.encode(),
            );
            let mut inner = Head { kind: block::EVENTS, ..head }.encode();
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
