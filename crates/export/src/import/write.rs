//! Writing ordered rows as trace files, one for each process.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::Path;

use rangemark_format::fields::{self, FieldValue};
use rangemark_format::limits;
use rangemark_format::text::Lossy;
use rangemark_format::{EXTENSION, header};
use rangemark_trace::writer::{Field, Header, Id, Step, StreamId, Writer};
use rangemark_trace::{Kind, Value};

use super::rows::{CallRow, Label, NUMBERS, Number, Ordered, Place, WorkRow};
use crate::rocprof::{COPIES, agents};

pub fn write(mut rows: Ordered, folder: &Path) -> io::Result<()> {
    while let Some([thread, first_ns, ..]) = next_place(&rows) {
        let index = thread >> 32;
        let (run, pid) = rows.processes[index as usize];
        let run = &rows.runs[run];
        let mut identity = DefaultHasher::new();
        (&run.host, pid, first_ns, index).hash(&mut identity);
        let about = Header {
            process: identity.finish(),
            pid,
            flags: header::FLAG_IMPORTED,
            host: run.host.as_bytes(),
            program: if run.program.is_empty() { b"rocprofv3" } else { run.program.as_bytes() },
            ..Header::default()
        };
        let path = folder.join(format!("imported-{pid}-{:08x}.{EXTENSION}", about.process as u32));
        let mut process = Process::new(Writer::create(&path, &about, None)?);
        run.notes.iter().try_for_each(|note| process.file.note(note))?;
        if !run.agents.is_empty() {
            agents::save(&path, &run.agents)?;
        }
        while let Some([thread, ..]) = next_place(&rows).filter(|place| place[0] >> 32 == index) {
            process.thread(thread, &mut rows)?;
        }
        process.file.finish()?;
    }
    Ok(())
}

fn place(row: &[u64]) -> Place {
    [row[0], row[1], row[2], row[3]]
}

fn next_place(rows: &Ordered) -> Option<Place> {
    rows.calls
        .peek()
        .map(|call| place(call))
        .into_iter()
        .chain(rows.work.peek().map(|work| place(work)))
        .min()
}

struct Process {
    file: Writer,
    names: HashMap<(u16, u32), Id>,
    keys: [Option<Id>; NUMBERS],
    /// Of devices and queues, by the word and number in them.
    labels: HashMap<(&'static str, Option<u64>), Id>,
    serial: u64,
}

struct Thread {
    id: StreamId,
    now_ns: u64,
    last_ns: u64,
    /// The serial number of each open range, oldest first.
    open: Vec<u64>,
    /// Their ends. Of two equal ones, the newer range's comes first.
    ends: BinaryHeap<(Reverse<u64>, u64)>,
}

impl Process {
    fn new(file: Writer) -> Self {
        Self { file, names: HashMap::new(), keys: [None; NUMBERS], labels: HashMap::new(), serial: 0 }
    }

    fn thread(&mut self, key: u64, rows: &mut Ordered) -> io::Result<()> {
        let id = self.file.thread(key as u32, "");
        let mut thread = Thread { id, now_ns: 0, last_ns: 0, open: Vec::new(), ends: BinaryHeap::new() };
        while let Some(next) = next_place(rows).filter(|place| place[0] == key) {
            if let Some(call) = rows.calls.next_if(|call| place(call) == next)? {
                self.call(&mut thread, call, rows)?;
            } else if let Some(work) = rows.work.next_if(|_| true)? {
                self.work(&mut thread, &work, rows)?;
            }
        }
        self.end_until(&mut thread, u64::MAX)?;
        self.file.step(id, thread.last_ns.max(thread.now_ns), Step::Live, &[])
    }

    fn step(&mut self, thread: &mut Thread, ns: u64, step: Step, fields: &[Field]) -> io::Result<()> {
        thread.now_ns = thread.now_ns.max(ns);
        self.file.step(thread.id, thread.now_ns, step, fields)
    }

    fn end_until(&mut self, thread: &mut Thread, ns: u64) -> io::Result<()> {
        while let Some(&(Reverse(end_ns), serial)) = thread.ends.peek().filter(|end| end.0.0 <= ns) {
            thread.ends.pop();
            let index = thread.open.partition_point(|&open| open < serial);
            thread.open.remove(index);
            self.step(thread, end_ns, Step::End(thread.open.len() - index), &[])?;
        }
        Ok(())
    }

    fn name(&mut self, label: Label, rows: &Ordered) -> io::Result<Id> {
        if let Some(&id) = self.names.get(&(label.domain, label.text)) {
            return Ok(id);
        }
        let (source, domain) = &rows.domains[usize::from(label.domain)];
        let id = self.file.name(*source, domain, &rows.texts[label.text as usize])?;
        self.names.insert((label.domain, label.text), id);
        Ok(id)
    }

    fn label(&mut self, word: &'static str, number: Option<u64>) -> io::Result<Id> {
        if let Some(&id) = self.labels.get(&(word, number)) {
            return Ok(id);
        }
        let id = self.file.label(&number.map_or(word.into(), |number| format!("{word} {number}")))?;
        self.labels.insert((word, number), id);
        Ok(id)
    }

    /// What does not lie on the thread's stack is opened and closed at once, with its true times.
    fn keyed(
        &mut self,
        thread: &mut Thread,
        ns: u64,
        (kind, name): (Kind, Id),
        fields: &[Field],
    ) -> io::Result<()> {
        self.serial += 1;
        self.step(thread, ns, Step::Open(kind, name, self.serial), fields)?;
        self.step(thread, ns, Step::Close(self.serial), &[])
    }

    fn call(&mut self, thread: &mut Thread, row: CallRow, rows: &Ordered) -> io::Result<()> {
        let [_, start, _, _, label, end, whole_text, _] = row;
        let mut fields = self.arguments(&rows.texts_with_fields.get(whole_text)?)?;
        let label = Label::unpack(label);
        let (name, times) = (self.name(label, rows)?, [Field::Start(start), Field::End(end)]);
        thread.last_ns = thread.last_ns.max(end);
        self.end_until(thread, start)?;
        if label.kind == Kind::Mark {
            return self.step(thread, start, Step::Instant(Kind::Mark, name), &fields);
        }
        // So many that overlap are start/stop ranges, which the CSV does not tell from others.
        if label.kind == Kind::Task || thread.open.len() >= limits::DEPTH {
            fields.extend(times);
            return self.keyed(thread, start, (Kind::Task, name), &fields);
        }
        self.serial += 1;
        thread.open.push(self.serial);
        thread.ends.push((Reverse(end.max(start)), self.serial));
        // Given its times outright, the reader swaps them and says so.
        if end < start {
            fields.extend(times);
        }
        self.step(thread, start, Step::Begin(name), &fields)
    }

    /// The fields in a marker's text.
    fn arguments(&mut self, text: &[u8]) -> io::Result<Vec<Field>> {
        let Some(split) = fields::split(text) else { return Ok(Vec::new()) };
        let mut arguments = Vec::new();
        for (key, value) in split.fields {
            let value = match value {
                FieldValue::Number(number) => i64::try_from(number).map_or(Value::Uint(number), Value::Int),
                FieldValue::Text(text) => Value::Text(Lossy(text).to_string().into()),
            };
            arguments.push(Field::Arg(self.file.label(&Lossy(key).to_string())?, value));
        }
        Ok(arguments)
    }

    fn work(&mut self, thread: &mut Thread, row: &WorkRow, rows: &Ordered) -> io::Result<()> {
        let [key, call_ns, _, correlation, label, start, end, present, ..] = *row;
        let label = Label::unpack(label);
        let number = |index: usize| (present >> index & 1 == 1).then(|| row[8 + index]);
        let mut fields = Vec::with_capacity(NUMBERS + 4);
        for (index, value) in
            (Number::Stream as usize..NUMBERS).filter_map(|index| Some((index, number(index)?)))
        {
            let key = self.keys[index].map_or_else(|| self.file.label(Number::KEYS[index]), Ok)?;
            self.keys[index] = Some(key);
            fields.push(Field::Arg(key, i64::try_from(value).map_or(Value::Uint(value), Value::Int)));
        }
        let (mut agent, mut queue) = (Number::Agent, ("queue", number(Number::Queue as usize)));
        if label.kind == Kind::Copy {
            let text = &rows.texts[label.text as usize];
            let is_it = |copy: &&(&str, &str)| {
                !copy.1.is_empty() && text.ends_with(&copy.0.as_bytes()["MEMORY_COPY_".len()..])
            };
            let direction = COPIES.iter().find(is_it).map(|copy| copy.1);
            if let Some(direction) = direction {
                fields.push(Field::Arg(self.label("direction", None)?, Value::Text(direction.into())));
            }
            let is_to_host = direction.is_some_and(|direction| direction.ends_with('H'));
            (agent, queue) =
                (if is_to_host { Number::SourceAgent } else { Number::DestinationAgent }, ("copies", None));
        }
        let (device, queue) = (self.label("Agent", number(agent as usize))?, self.label(queue.0, queue.1)?);
        fields.extend([Field::Device(device), Field::Queue(queue), Field::Start(start), Field::End(end)]);

        // When it was submitted is not known. Well inside the caller's own time is right even where a
        // recording of the same run, whose times differ a little, supplies the ranges.
        let next_call_ns = rows.calls.peek().filter(|call| call[0] == key).map(|call| call[1]);
        let next_end_ns = thread.ends.peek().map(|end| end.0.0);
        let until_ns = next_call_ns.into_iter().chain(next_end_ns).fold(start, u64::min).max(call_ns);
        let ns = if correlation == 0 { call_ns } else { call_ns + (until_ns - call_ns) / 2 };
        thread.last_ns = thread.last_ns.max(start).max(end);
        let name = self.name(label, rows)?;
        self.keyed(thread, ns, (label.kind, name), &fields)
    }
}
