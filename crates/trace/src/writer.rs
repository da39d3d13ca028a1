//! Writing a trace file from events whose times are already known, as an import or a test has them.

use std::collections::HashMap;
use std::fs;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use rangemark_format::block::{self, Head, NameHead};
use rangemark_format::header;
pub use rangemark_format::header::{Anchor, Header};
use rangemark_format::limits;
use rangemark_format::record::{self, key, value};
use rangemark_format::text::prefix;

use crate::{Kind, Source, Value};

const BLOCK_BYTES: usize = 64 << 10;

/// A name or label in the file being written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Id(u32);

/// A thread in the file being written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StreamId(usize);

/// An argument or field of an event.
#[derive(Clone, Debug)]
pub enum Field {
    /// An argument, with a label as its key.
    Arg(Id, Value),
    /// The true start, where that is not the time of the record.
    Start(u64),
    /// The true end, likewise.
    End(u64),
    /// The label of the device.
    Device(Id),
    /// The label of the queue.
    Queue(Id),
    /// The key of the task that a range belongs to.
    Task(u64),
    /// A counter's value.
    Value(Value),
}

/// What happens on a thread.
#[derive(Clone, Copy, Debug)]
pub enum Step {
    /// A range or call begins.
    Begin(Id),
    /// The range ends that has this many newer ones open.
    End(usize),
    /// A mark or counter.
    Instant(Kind, Id),
    /// A task or frame begins, or device work is submitted, under a key that is not 0.
    Open(Kind, Id, u64),
    /// What has this key is done.
    Close(u64),
    /// Nothing, but the process is known to have lived until now.
    Live,
}

struct Stream {
    head: Head,
    name: Vec<u8>,
    body: Vec<u8>,
    open: Vec<(Id, u64)>,
}

/// One process's file. Its ticks are nanoseconds.
pub struct Writer {
    out: BufWriter<fs::File>,
    names: HashMap<(Source, u32, Vec<u8>), Id>,
    streams: Vec<Stream>,
}

fn words(body: &mut Vec<u8>, words: &[u32]) {
    body.extend(words.iter().flat_map(|word| word.to_le_bytes()));
}

fn halves(long: u64) -> [u32; 2] {
    [long as u32, (long >> 32) as u32]
}

fn padded(body: &mut Vec<u8>, text: &[u8]) {
    body.extend_from_slice(text);
    body.resize(body.len().next_multiple_of(4), 0);
}

/// Appends an untimed record with what `fill` appends.
fn untimed(body: &mut Vec<u8>, kind: u32, fill: impl FnOnce(&mut Vec<u8>)) {
    let start = body.len();
    words(body, &[0]);
    fill(body);
    let first = record::first_word(kind, false, (body.len() - start) / 4 - 1);
    body[start..start + 4].copy_from_slice(&first.to_le_bytes());
}

impl Field {
    fn encode(&self, body: &mut Vec<u8>) {
        let long = |body: &mut Vec<u8>, key: u32, kind, long| {
            words(body, &[[key << 4 | kind].as_slice(), &halves(long)].concat())
        };
        let (key, value) = match self {
            Self::Start(ns) => return long(body, key::START, value::TICKS, *ns),
            Self::End(ns) => return long(body, key::END, value::TICKS, *ns),
            Self::Task(task) => return long(body, key::TASK, value::U64, *task),
            Self::Device(label) => return words(body, &[key::DEVICE << 4 | value::NAME, label.0]),
            Self::Queue(label) => return words(body, &[key::QUEUE << 4 | value::NAME, label.0]),
            Self::Arg(label, value) => (label.0, value),
            Self::Value(value) => (key::VALUE, value),
        };
        match *value {
            Value::Int(small) if i32::try_from(small).is_ok() => {
                words(body, &[key << 4 | value::I32, small as u32])
            }
            Value::Int(number) => long(body, key, value::I64, number as u64),
            Value::Uint(number) => long(body, key, value::U64, number),
            Value::Float(number) => long(body, key, value::F64, number.to_bits()),
            Value::Bool(truth) => words(body, &[key << 4 | value::BOOL, truth.into()]),
            Value::Text(ref text) => {
                let text = prefix(text.as_bytes(), limits::TEXT_BYTES);
                words(body, &[key << 4 | value::TEXT, text.len() as u32]);
                padded(body, text);
            }
        }
    }
}

impl Writer {
    /// Creates the file, which must not exist. An import sets `header::FLAG_IMPORTED` and has no anchor.
    /// Files with equal `process` and `pid` are read as one process.
    pub fn create(path: &Path, about: &Header<'_>, anchor: Option<Anchor>) -> io::Result<Self> {
        let mut page = about.encode();
        let anchor = anchor.iter().flat_map(Anchor::encode).flat_map(u64::to_le_bytes);
        page[header::ANCHORS..].iter_mut().zip(anchor).for_each(|(place, byte)| *place = byte);
        let mut out = BufWriter::new(fs::File::create_new(path)?);
        out.write_all(&page)?;
        Ok(Self { out, names: HashMap::new(), streams: Vec::new() })
    }

    fn block(out: &mut impl Write, head: Head, body: &[u8]) -> io::Result<()> {
        out.write_all(&head.sealed(body).encode())?;
        out.write_all(body)
    }

    fn intern(&mut self, source: Source, domain: u32, text: &[u8]) -> io::Result<Id> {
        let (text, next) =
            (prefix(text, block::MAX_BODY as usize / 2), Id(record::FIRST_NAME + self.names.len() as u32));
        let id = *self.names.entry((source, domain, text.to_vec())).or_insert(next);
        if id == next {
            let mut body = Vec::new();
            words(
                &mut body,
                &NameHead {
                    id: id.0,
                    domain,
                    source: source as u32,
                    line: 0,
                    lengths: [text.len() as u32, 0, 0],
                }
                .encode(),
            );
            padded(&mut body, text);
            Self::block(&mut self.out, Head { kind: block::NAME, ..Head::default() }, &body)?;
        }
        Ok(id)
    }

    /// The name of events. Ranges whose source is a GPU runtime are read as API calls.
    pub fn name(&mut self, source: Source, domain: &str, text: &[u8]) -> io::Result<Id> {
        let domain = self.intern(source, 0, domain.as_bytes())?;
        self.intern(source, domain.0, text)
    }

    /// The key of an argument, a device or a queue.
    pub fn label(&mut self, text: &str) -> io::Result<Id> {
        self.intern(Source::Rust, 0, text.as_bytes())
    }

    /// Adds a sentence that every reader shows.
    pub fn note(&mut self, text: &str) -> io::Result<()> {
        let (text, mut body) = (prefix(text.as_bytes(), 4096), Vec::new());
        padded(&mut body, text);
        Self::block(
            &mut self.out,
            Head { kind: block::NOTE, stream: text.len() as u32, ..Head::default() },
            &body,
        )
    }

    /// Adds a thread.
    pub fn thread(&mut self, tid: u32, name: &str) -> StreamId {
        let head =
            Head { kind: block::EVENTS, tid, stream: self.streams.len() as u32 + 1, ..Head::default() };
        let name = prefix(name.as_bytes(), limits::THREAD_NAME_BYTES).to_vec();
        self.streams.push(Stream { head, name, body: Vec::new(), open: Vec::new() });
        StreamId(self.streams.len() - 1)
    }

    /// Adds a step. Those of one thread must come in time order, and nest at most `limits::DEPTH` deep.
    pub fn step(&mut self, thread: StreamId, ns: u64, step: Step, fields: &[Field]) -> io::Result<()> {
        let stream = &mut self.streams[thread.0];
        let possible = match step {
            Step::Begin(_) => stream.open.len() < limits::DEPTH,
            Step::End(newer) => newer < stream.open.len(),
            _ => true,
        };
        if ns < stream.head.last_tick || !possible {
            let problem =
                format!("thread {}: at {ns} ns, events are out of order or nest too deeply", stream.head.tid);
            return Err(io::Error::new(io::ErrorKind::InvalidInput, problem));
        }
        if stream.body.len() >= BLOCK_BYTES {
            Self::block(&mut self.out, stream.head, &std::mem::take(&mut stream.body))?;
        }
        if stream.body.is_empty() {
            stream.start_block(ns);
        }
        stream.add(ns, step, fields);
        Ok(())
    }

    /// Writes what is left, and marks the process as having exited normally.
    pub fn finish(mut self) -> io::Result<()> {
        for stream in self.streams.iter().filter(|stream| !stream.body.is_empty()) {
            Self::block(&mut self.out, stream.head, &stream.body)?;
        }
        let file = self.out.into_inner()?;
        file.write_all_at(&file.metadata()?.len().to_le_bytes(), header::WRITTEN as u64)?;
        file.write_all_at(&header::STATE_EXITED.to_le_bytes(), header::STATE as u64)
    }
}

impl Stream {
    fn start_block(&mut self, ns: u64) {
        self.head =
            Head { sequence: self.head.sequence + 1, first_tick: ns, last_tick: ns, flags: 0, ..self.head };
        untimed(&mut self.body, record::THREAD, |body| {
            words(body, &[0, self.name.len() as u32]);
            padded(body, &self.name);
        });
        untimed(&mut self.body, record::OPEN_RANGES, |body| {
            for &(name, start) in &self.open {
                words(body, &[name.0]);
                words(body, &halves(start));
            }
        });
    }

    fn add(&mut self, ns: u64, step: Step, fields: &[Field]) {
        let mut delta = ns - std::mem::replace(&mut self.head.last_tick, ns);
        if delta >= record::MAX_DELTA || matches!(step, Step::Live) {
            untimed(&mut self.body, record::TIME, |body| words(body, &halves(ns)));
            delta = 0;
        }
        if !fields.is_empty() {
            untimed(&mut self.body, record::ARGS, |body| fields.iter().for_each(|field| field.encode(body)));
        }
        if matches!(step, Step::Open(..) | Step::Close(_))
            || fields.iter().any(|field| matches!(field, Field::Task(_)))
        {
            self.head.flags |= block::FLAG_KEYED;
        }
        let (body, delta) = (&mut self.body, delta as u32);
        let timed = |kind, more: usize| record::first_word(kind, true, 1 + more);
        match step {
            Step::Begin(name) => {
                words(body, &[delta << 2 | record::BEGIN, name.0]);
                self.open.push((name, ns));
            }
            Step::End(newer) => {
                self.open.remove(self.open.len() - 1 - newer);
                if newer == 0 {
                    return words(body, &[delta << 2 | record::END]);
                }
                self.head.flags |= block::FLAG_CROSSED;
                words(body, &[timed(record::END_BELOW, 1), delta, newer as u32]);
            }
            Step::Instant(kind, name) => {
                words(body, &[timed(record::INSTANT, 1), delta, record::named(kind, name.0)])
            }
            Step::Open(kind, name, key) => {
                words(body, &[timed(record::OPEN, 3), delta, record::named(kind, name.0)]);
                words(body, &halves(key));
            }
            Step::Live => {}
            Step::Close(key) => {
                words(body, &[timed(record::CLOSE, 2), delta]);
                words(body, &halves(key));
            }
        }
    }
}
