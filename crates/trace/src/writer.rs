//! Writing a trace file from events whose times are already known, as an import or a test has them.

use std::fs;
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::path::Path;

use rangemark_format::argument::{EncodedArgument, RawValue, Time, key};
use rangemark_format::block::{self, BlockHead, KindAndName, NameEntry};
use rangemark_format::device::{DeviceCopy, Launch};
pub use rangemark_format::device::{DeviceEntry, QueueEntry};
pub use rangemark_format::header::{Anchor, Header};
use rangemark_format::record::{self, Action, ListRecord, ListedRange, ThreadName};
use rangemark_format::text::prefix;
use rangemark_format::{Encoder, Kind, Source, header, limits};

use crate::maps::{TextMap, index_of_text};
use crate::model::Value;

const BLOCK_BYTES: usize = 64 << 10;
const MAX_NOTE_BYTES: usize = 4096;

/// A name, label, device or queue in the file being written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WrittenId(u32);

/// A thread in the file being written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WrittenThread(usize);

/// An argument or field of an event.
#[derive(Clone, Debug)]
pub enum Field {
    /// An argument, with a label as its key.
    Arg(WrittenId, Value),
    /// The true start, where that is not the time of the record.
    Start(u64),
    /// The true end, likewise.
    End(u64),
    Device(WrittenId),
    Queue(WrittenId),
    /// The runtime's id of the stream.
    Stream(u64),
    Launch(Launch),
    Copy(DeviceCopy),
    /// What a failed call to a GPU runtime returned.
    Result(Value),
    /// The key of the task that a range belongs to.
    Task(u64),
    /// A counter's value.
    Value(Value),
}

/// What happens on a thread.
#[derive(Clone, Copy, Debug)]
pub enum Step {
    /// A range or call begins.
    Begin(WrittenId),
    /// The range ends that has this many newer ones open.
    End(usize),
    /// A mark or counter.
    Instant(Kind, WrittenId),
    /// A task or frame begins, or device work is submitted, under a key that is not 0.
    Open(Kind, WrittenId, u64),
    /// What has this key is done.
    Close(u64),
    /// Nothing, but the process is known to have lived until now.
    Live,
}

/// A thread, and the block that is being filled for it.
struct ThreadWriter {
    head: BlockHead,
    name: Vec<u8>,
    body: Vec<u8>,
    open: Vec<ListedRange>,
}

/// One process's file. Its ticks are nanoseconds.
pub struct TraceWriter {
    out: BufWriter<fs::File>,
    /// The id of each name, device and queue, by what defines it.
    ids: TextMap,
    threads: Vec<ThreadWriter>,
    /// The header's `STATE_*` bits.
    state: u64,
}

impl TraceWriter {
    /// Creates the file, which must not exist. An import sets `header::FLAG_IMPORTED` and has no anchor.
    /// Files with equal `process` and `pid` are read as one process.
    pub fn create(path: &Path, about: &Header<'_>, anchor: Option<Anchor>) -> io::Result<Self> {
        let mut page = about.encode();
        if let Some(anchor) = anchor {
            page[header::ANCHORS..][..Anchor::SIZE]
                .copy_from_slice(anchor.encode().map(u64::to_le_bytes).as_flattened());
        }
        let mut out = BufWriter::new(fs::File::create_new(path)?);
        out.write_all(&page)?;
        Ok(Self { out, ids: TextMap::default(), threads: Vec::new(), state: header::STATE_EXITED })
    }

    /// Writes a block that defines an id, unless it has been written. The body is given without the id in front.
    fn define(&mut self, kind: u16, after_id: &[u8]) -> io::Result<WrittenId> {
        let next = record::FIRST_NAME as usize + self.ids.len();
        let id = index_of_text(&mut self.ids, &[&kind.to_le_bytes(), after_id].concat(), next);
        if id == next {
            let body = [&(id as u32).to_le_bytes(), after_id].concat();
            write_block(&mut self.out, BlockHead { kind, ..BlockHead::default() }, &body)?;
        }
        Ok(WrittenId(id as u32))
    }

    fn define_name(&mut self, source: Source, domain: u32, text: &[u8]) -> io::Result<WrittenId> {
        let text = prefix(text, block::MAX_BODY as usize / 2);
        let name = NameEntry { domain, source: source as u32, text, ..NameEntry::default() };
        let mut body = vec![0; name.size()];
        name.encode(&mut body);
        self.define(block::NAME, &body[size_of_val(&name.id)..])
    }

    /// The name of events. Ranges whose source is a GPU runtime are read as API calls.
    pub fn name(&mut self, source: Source, domain: &str, text: &[u8]) -> io::Result<WrittenId> {
        let domain = self.define_name(source, 0, domain.as_bytes())?;
        self.define_name(source, domain.0, text)
    }

    /// The key of an argument.
    pub fn label(&mut self, text: &str) -> io::Result<WrittenId> {
        self.define_name(Source::Rust, 0, text.as_bytes())
    }

    pub fn device(&mut self, device: &DeviceEntry<'_>) -> io::Result<WrittenId> {
        self.define(block::DEVICE, device.encode().as_bytes())
    }

    pub fn queue(&mut self, queue: &QueueEntry<'_>) -> io::Result<WrittenId> {
        self.define(block::QUEUE, queue.encode().as_bytes())
    }

    /// Adds a sentence that every reader shows.
    pub fn note(&mut self, text: &str) -> io::Result<()> {
        let text = prefix(text.as_bytes(), MAX_NOTE_BYTES);
        let mut body = Vec::new();
        body.padded(text);
        write_block(
            &mut self.out,
            BlockHead { kind: block::NOTE, stream: text.len() as u32, ..BlockHead::default() },
            &body,
        )
    }

    pub fn thread(&mut self, tid: u32, name: &str) -> WrittenThread {
        let head = BlockHead {
            kind: block::EVENTS,
            tid,
            stream: self.threads.len() as u32 + 1,
            ..BlockHead::default()
        };
        let name = prefix(name.as_bytes(), limits::THREAD_NAME_BYTES).to_vec();
        self.threads.push(ThreadWriter { head, name, body: Vec::new(), open: Vec::new() });
        WrittenThread(self.threads.len() - 1)
    }

    /// Adds a step. Those of one thread must come in time order, and nest at most `limits::DEPTH` deep.
    pub fn step(&mut self, thread: WrittenThread, ns: u64, step: Step, fields: &[Field]) -> io::Result<()> {
        let thread = &mut self.threads[thread.0];
        let is_possible = match step {
            Step::Begin(_) => thread.open.len() < limits::DEPTH,
            Step::End(newer) => newer < thread.open.len(),
            _ => true,
        };
        if ns < thread.head.last_tick || !is_possible {
            let problem =
                format!("thread {}: at {ns} ns, events are out of order or nest too deeply", thread.head.tid);
            return Err(io::Error::new(io::ErrorKind::InvalidInput, problem));
        }
        if thread.body.len() >= BLOCK_BYTES {
            write_block(&mut self.out, thread.head, &std::mem::take(&mut thread.body))?;
        }
        if thread.body.is_empty() {
            thread.start_block(ns);
        }
        thread.add(ns, step, fields);
        if !matches!(step, Step::Close(_)) && fields.iter().any(|field| matches!(field, Field::Start(_))) {
            self.state |= header::STATE_OWN_TIMES;
        }
        Ok(())
    }

    /// Writes what is left, and marks the process as having exited normally.
    pub fn finish(mut self) -> io::Result<()> {
        for thread in &self.threads {
            if !thread.body.is_empty() {
                write_block(&mut self.out, thread.head, &thread.body)?;
            }
        }
        let length = self.out.stream_position()?;
        for (offset, value) in [(header::WRITTEN, length), (header::STATE, self.state)] {
            self.out.seek(SeekFrom::Start(offset as u64))?;
            self.out.write_all(&value.to_le_bytes())?;
        }
        self.out.flush()
    }
}

fn write_block(out: &mut impl Write, head: BlockHead, body: &[u8]) -> io::Result<()> {
    out.write_all(&head.sealed(body).encode())?;
    out.write_all(body)
}

impl ThreadWriter {
    fn start_block(&mut self, ns: u64) {
        self.head = BlockHead {
            sequence: self.head.sequence + 1,
            first_tick: ns,
            last_tick: ns,
            flags: 0,
            ..self.head
        };
        ThreadName { is_chosen: false, text: &self.name }.write(&mut self.body);
        let list = ListRecord::open_ranges(&mut self.body);
        for range in &self.open {
            range.write(&mut self.body);
        }
        list.finish(&mut self.body);
    }

    fn add(&mut self, ns: u64, step: Step, fields: &[Field]) {
        let mut ticks = ns - self.head.last_tick;
        self.head.last_tick = ns;
        let action = match step {
            Step::Live => return record::write_time(&mut self.body, ns),
            Step::Begin(WrittenId(name)) => {
                self.open.push(ListedRange { name, start_tick: ns });
                Action::Begin { name }
            }
            Step::End(newer) => {
                self.open.remove(self.open.len() - 1 - newer);
                Action::End { newer: newer as u32 }
            }
            Step::Instant(kind, WrittenId(name)) => Action::Instant(KindAndName::new(kind, name)),
            Step::Open(kind, WrittenId(name), key) => {
                Action::Open { what: KindAndName::new(kind, name), key }
            }
            Step::Close(key) => Action::Close { key },
        };
        if ticks >= record::MAX_DELTA {
            record::write_time(&mut self.body, ns);
            ticks = 0;
        }
        if !fields.is_empty() {
            let list = ListRecord::arguments(&mut self.body);
            for field in fields {
                self.add_field(field);
            }
            list.finish(&mut self.body);
        }
        action.write(&mut self.body, ticks as u32);
        self.head.flags |= action.block_flags();
    }

    fn add_field(&mut self, field: &Field) {
        let mut write =
            |key: u32, value: RawValue<'_>| EncodedArgument::new(key, value).write(&mut self.body);
        match field {
            Field::Arg(WrittenId(label), value) => write(*label, raw(value)),
            Field::Start(ns) => write(key::START, RawValue::Time(Time::Ticks(*ns))),
            Field::End(ns) => write(key::END, RawValue::Time(Time::Ticks(*ns))),
            Field::Device(WrittenId(device)) => write(key::DEVICE, RawValue::Name(*device)),
            Field::Queue(WrittenId(queue)) => write(key::QUEUE, RawValue::Name(*queue)),
            Field::Stream(stream) => write(key::STREAM, RawValue::Uint(*stream)),
            Field::Launch(launch) => write(key::LAUNCH, RawValue::Bytes(launch.encode().as_bytes())),
            Field::Copy(copy) => write(key::COPY, RawValue::Bytes(copy.encode().as_bytes())),
            Field::Result(result) => write(key::RESULT, raw(result)),
            Field::Value(value) => write(key::VALUE, raw(value)),
            Field::Task(task) => {
                write(key::TASK, RawValue::Uint(*task));
                self.head.flags |= block::FLAG_KEYED;
            }
        }
    }
}

fn raw(value: &Value) -> RawValue<'_> {
    match *value {
        Value::Int(number) => RawValue::Int(number),
        Value::Uint(number) => RawValue::Uint(number),
        Value::Float(number) => RawValue::Float(number),
        Value::Bool(truth) => RawValue::Bool(truth),
        Value::Text(ref text) => RawValue::Text(prefix(text.as_bytes(), limits::TEXT_BYTES)),
    }
}
