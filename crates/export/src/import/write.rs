//! Writing the sorted rows as trace files, one for each process.
//!
//! A row has both its times, and a trace has a begin and an end. So the ends of a thread's open ranges wait in a
//! heap, and each is written before the first row that starts at or after it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io;
use std::path::Path;

use rangemark_format::device::{DeviceEntry, QueueEntry};
use rangemark_format::fields::{self, FieldValue};
use rangemark_format::text::Lossy;
use rangemark_format::{EXTENSION, Memory, Vendor, header, limits};
use rangemark_trace::writer::{Field, Header, Step, TraceWriter, WrittenId, WrittenThread};
use rangemark_trace::{Kind, Value};
use rustc_hash::FxHashMap;
use twox_hash::XxHash64;

use super::events::DeviceOperation;
use super::join::JoinedRows;
use super::names::InternedName;
use super::rows::{CallRow, RowPosition, StoredWork, ThreadKey, WorkRow};
use super::store::RunProcess;
use crate::rocprof::agents::AgentInfo;

pub fn write(mut rows: JoinedRows, folder: &Path) -> io::Result<()> {
    while let Some(first) = rows.next_position() {
        let file = create_file(&rows, first, folder)?;
        let mut process = ProcessWriter {
            rows: &mut rows,
            file,
            names: FxHashMap::default(),
            devices: FxHashMap::default(),
            queues: FxHashMap::default(),
            serial: 0,
        };
        process.write_threads(first.call.thread.process)?;
        process.file.finish()?;
    }
    Ok(())
}

/// Begins the file of the process whose first row is at this position.
fn create_file(rows: &JoinedRows, first: RowPosition, folder: &Path) -> io::Result<TraceWriter> {
    let index = first.call.thread.process;
    let RunProcess { run, pid } = rows.processes[index as usize];
    let run = &rows.runs[run];
    let header = Header {
        process: identity(&run.host, pid, first.call.start_ns, index),
        pid,
        flags: header::FLAG_IMPORTED,
        host: run.host.as_bytes(),
        program: if run.program.is_empty() { b"rocprofv3" } else { run.program.as_bytes() },
        ..Header::default()
    };
    let path = folder.join(format!("imported-{pid}-{:08x}.{EXTENSION}", header.process as u32));
    let mut file = TraceWriter::create(&path, &header, None)?;
    for note in &run.notes {
        file.note(note)?;
    }
    if !run.agents.is_empty() {
        AgentInfo::save(&run.agents, &path)?;
    }
    Ok(file)
}

/// What tells a process from others with its pid. It is in the file's header and name, by which a second import
/// of the same input is known, so it must be the same in every build: XXH64 with seed 0, of little-endian numbers.
fn identity(host: &str, pid: u32, first_ns: u64, index: u32) -> u64 {
    let bytes = [&pid.to_le_bytes()[..], &first_ns.to_le_bytes(), &index.to_le_bytes(), host.as_bytes()];
    XxHash64::oneshot(0, &bytes.concat())
}

/// The greatest is the next to write: the earliest, and of two at one time, that of the newer range.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct PendingEnd {
    ns: Reverse<u64>,
    serial: u64,
}

struct ImportedThread {
    id: WrittenThread,
    /// The time of its last record, and the last that any of its rows has.
    now_ns: u64,
    last_ns: u64,
    /// The serial number of each open range, oldest first.
    open: Vec<u64>,
    ends: BinaryHeap<PendingEnd>,
}

impl ImportedThread {
    fn next_end_ns(&self) -> Option<u64> {
        let Reverse(ns) = self.ends.peek()?.ns;
        Some(ns)
    }
}

struct ProcessWriter<'a> {
    rows: &'a mut JoinedRows,
    file: TraceWriter,
    names: FxHashMap<InternedName, WrittenId>,
    /// By agent.
    devices: FxHashMap<Option<u64>, WrittenId>,
    /// By the word and number in their labels.
    queues: FxHashMap<(&'static str, Option<u64>), WrittenId>,
    /// The last number given to a range, or as a key.
    serial: u64,
}

impl ProcessWriter<'_> {
    fn write_threads(&mut self, process: u32) -> io::Result<()> {
        while let Some(next) = self.rows.next_position() {
            if next.call.thread.process != process {
                break;
            }
            self.write_thread(next.call.thread)?;
        }
        Ok(())
    }

    fn write_thread(&mut self, key: ThreadKey) -> io::Result<()> {
        let id = self.file.thread(key.tid, "");
        let mut thread =
            ImportedThread { id, now_ns: 0, last_ns: 0, open: Vec::new(), ends: BinaryHeap::new() };
        while let Some(next) = self.rows.next_position() {
            if next.call.thread != key {
                break;
            }
            // A call goes before the work that has its position.
            if let Some(call) = self.rows.calls.next_if(|call| call.position == next)? {
                self.write_call(&mut thread, &call)?;
            } else if let Some(work) = self.rows.work.next_row()? {
                self.write_work(&mut thread, &work)?;
            }
        }
        self.end_ranges_until(&mut thread, u64::MAX)?;
        self.file.step(id, thread.last_ns.max(thread.now_ns), Step::Live, &[])
    }

    /// A thread's records never go back in time.
    fn step(&mut self, thread: &mut ImportedThread, ns: u64, step: Step, fields: &[Field]) -> io::Result<()> {
        thread.now_ns = thread.now_ns.max(ns);
        self.file.step(thread.id, thread.now_ns, step, fields)
    }

    fn end_ranges_until(&mut self, thread: &mut ImportedThread, until_ns: u64) -> io::Result<()> {
        while let Some(&PendingEnd { ns: Reverse(ns), serial }) = thread.ends.peek() {
            if ns > until_ns {
                break;
            }
            thread.ends.pop();
            let index = thread.open.partition_point(|&open| open < serial);
            thread.open.remove(index);
            let newer_ranges = thread.open.len() - index;
            self.step(thread, ns, Step::End(newer_ranges), &[])?;
        }
        Ok(())
    }

    fn name(&mut self, name: InternedName) -> io::Result<WrittenId> {
        if let Some(&id) = self.names.get(&name) {
            return Ok(id);
        }
        let domain = self.rows.names.domain(name);
        let id = self.file.name(domain.source, &domain.name, self.rows.names.text(name))?;
        self.names.insert(name, id);
        Ok(id)
    }

    /// rocprofv3 calls a device `Agent 2`.
    fn device(&mut self, agent: Option<u64>) -> io::Result<WrittenId> {
        if let Some(&id) = self.devices.get(&agent) {
            return Ok(id);
        }
        let label = numbered("Agent", agent);
        let id = self.file.device(&DeviceEntry {
            label: label.as_bytes(),
            vendor: Vendor::Amd,
            product: b"",
            uuid: None,
            index: agent,
            tile: None,
        })?;
        self.devices.insert(agent, id);
        Ok(id)
    }

    fn queue(&mut self, word: &'static str, number: Option<u64>) -> io::Result<WrittenId> {
        if let Some(&id) = self.queues.get(&(word, number)) {
            return Ok(id);
        }
        let id = self.file.queue(&QueueEntry { label: numbered(word, number).as_bytes(), number })?;
        self.queues.insert((word, number), id);
        Ok(id)
    }

    /// What does not lie on the thread's stack is opened and closed at once, with its true times in `fields`.
    fn open_and_close(
        &mut self,
        thread: &mut ImportedThread,
        ns: u64,
        kind: Kind,
        name: WrittenId,
        fields: &[Field],
    ) -> io::Result<()> {
        self.serial += 1;
        self.step(thread, ns, Step::Open(kind, name, self.serial), fields)?;
        self.step(thread, ns, Step::Close(self.serial), &[])
    }

    fn write_call(&mut self, thread: &mut ImportedThread, row: &CallRow) -> io::Result<()> {
        let start_ns = row.position.call.start_ns;
        let times = [Field::Start(start_ns), Field::End(row.end_ns)];
        let mut fields = self.marker_arguments(row)?;
        let name = self.name(row.name)?;
        thread.last_ns = thread.last_ns.max(row.end_ns);
        self.end_ranges_until(thread, start_ns)?;
        if row.kind.is(Kind::Mark) {
            return self.step(thread, start_ns, Step::Instant(Kind::Mark, name), &fields);
        }
        // So many that overlap are start/stop ranges, which the CSV does not tell from others.
        if row.kind.is(Kind::Task) || thread.open.len() >= limits::DEPTH {
            fields.extend(times);
            return self.open_and_close(thread, start_ns, Kind::Task, name, &fields);
        }
        self.serial += 1;
        thread.open.push(self.serial);
        thread.ends.push(PendingEnd { ns: Reverse(row.end_ns.max(start_ns)), serial: self.serial });
        // Given its times outright, the reader swaps them and says so.
        if row.end_ns < start_ns {
            fields.extend(times);
        }
        self.step(thread, start_ns, Step::Begin(name), &fields)
    }

    /// The fields in a marker's text.
    fn marker_arguments(&mut self, row: &CallRow) -> io::Result<Vec<Field>> {
        let text = self.rows.texts_with_fields.get(row.text_with_fields)?;
        let Some(split) = fields::split(&text) else { return Ok(Vec::new()) };
        let mut arguments = Vec::new();
        for (key, value) in split.fields {
            let value = match value {
                FieldValue::Number(number) => Value::unsigned(number),
                FieldValue::Text(text) => Value::Text(Lossy(text).to_string().into()),
            };
            arguments.push(Field::Arg(self.file.label(&Lossy(key).to_string())?, value));
        }
        Ok(arguments)
    }

    fn write_work(&mut self, thread: &mut ImportedThread, row: &WorkRow) -> io::Result<()> {
        let work = &row.work;
        let operation = work.operation();
        let fields = self.work_fields(work, &operation)?;
        let name = self.name(work.name)?;
        let ns = self.submission_ns(thread, row);
        thread.last_ns = thread.last_ns.max(work.start_ns).max(work.end_ns);
        self.open_and_close(thread, ns, operation.kind(), name, &fields)
    }

    fn work_fields(&mut self, work: &StoredWork, operation: &DeviceOperation) -> io::Result<Vec<Field>> {
        let (description, device, queue) = match *operation {
            DeviceOperation::Kernel { agent, queue, launch } => {
                (Field::Launch(launch), self.device(agent)?, self.queue("queue", queue)?)
            }
            DeviceOperation::Copy(copy) => {
                // A copy is the work of its destination, unless that is the host.
                let agent = if copy.to == Some(Memory::Host) { copy.from_device } else { copy.to_device };
                (Field::Copy(copy), self.device(agent)?, self.queue("copies", None)?)
            }
        };
        let mut fields = vec![
            description,
            Field::Device(device),
            Field::Queue(queue),
            Field::Start(work.start_ns),
            Field::End(work.end_ns),
        ];
        fields.extend(work.stream().map(Field::Stream));
        Ok(fields)
    }

    /// When work was submitted is not known. Halfway through the time in which its call is the innermost is right
    /// even where a recording of the same run, whose times differ a little, supplies the ranges.
    fn submission_ns(&self, thread: &ImportedThread, row: &WorkRow) -> u64 {
        let call = row.position.call;
        if row.position.correlation == 0 {
            return call.start_ns;
        }
        let mut until_ns = row.work.start_ns.min(thread.next_end_ns().unwrap_or(u64::MAX));
        if let Some(next) = self.rows.calls.peek() {
            if next.position.call.thread == call.thread {
                until_ns = until_ns.min(next.position.call.start_ns);
            }
        }
        call.start_ns + until_ns.saturating_sub(call.start_ns) / 2
    }
}

fn numbered(word: &str, number: Option<u64>) -> String {
    match number {
        Some(number) => format!("{word} {number}"),
        None => word.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The value is that of the reference implementation of XXH64.
    #[test]
    fn a_process_has_the_same_identity_in_every_build() {
        assert_eq!(identity("node", 70, 1000, 2), 0x84a90e316ff92ed4);
    }
}
