//! Small traces with made-up times. Each has one thread, so that its events come in one order.

use std::io;
use std::path::Path;
use std::sync::atomic::AtomicU64;

use rangemark_format::device::{DeviceCopy, DeviceEntry, Launch, QueueEntry};
use rangemark_format::{Memory, Vendor};
use rangemark_trace::chunks::ExportInput;
use rangemark_trace::writer::{Anchor, Field, Header, Step, TraceWriter, WrittenId, WrittenThread};
use rangemark_trace::{Findings, Kind, Selection, Source, Trace, Value};
use tempfile::TempDir;

/// A trace, with the folder that holds its files.
pub struct SampleTrace {
    trace: Trace,
    _folder: TempDir,
}

impl SampleTrace {
    pub fn open(folder: TempDir) -> Self {
        Self { trace: Trace::open(&[folder.path()]).unwrap(), _folder: folder }
    }

    pub fn export(&self, write: impl FnOnce(ExportInput<'_>) -> io::Result<Findings>) -> Findings {
        let selection = Selection::default();
        write(ExportInput { trace: &self.trace, selection: &selection, progress: &AtomicU64::new(0) })
            .unwrap()
    }

    pub fn to_text(
        &self,
        write: impl FnOnce(ExportInput<'_>, &mut Vec<u8>) -> io::Result<Findings>,
    ) -> String {
        let mut bytes = Vec::new();
        self.export(|input| write(input, &mut bytes));
        String::from_utf8(bytes).unwrap()
    }

    pub fn to_folder(&self, write: impl FnOnce(ExportInput<'_>, &Path) -> io::Result<Findings>) -> TempDir {
        let folder = TempDir::new().unwrap();
        self.export(|input| write(input, folder.path()));
        folder
    }
}

/// An event's id follows from where its record lies in the file. This numbers the ids in an export from 1
/// instead, as they first appear, so that a change of layout leaves the snapshots alone.
pub fn renumber_ids(text: &str) -> String {
    const KEYS: [&str; 8] =
        ["\"id\":", "\"parent\":", "\"task\":", "\"bind_id\":", "\"local\":\"", " id=", " parent=", " task="];
    let mut ids = Vec::new();
    let mut renumbered = String::new();
    for part in text.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
        if part[0].is_ascii_digit() && KEYS.iter().any(|key| renumbered.ends_with(key)) {
            if !ids.contains(&part) {
                ids.push(part);
            }
            renumbered += &(ids.iter().position(|id| *id == part).unwrap() + 1).to_string();
        } else {
            renumbered += std::str::from_utf8(part).unwrap();
        }
    }
    renumbered
}

struct Script {
    folder: TempDir,
    file: TraceWriter,
    thread: WrittenThread,
}

impl Script {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let header = Header {
            process: 1,
            pid: 40,
            rank: Some(2),
            host: b"node",
            program: b"app",
            ..Header::default()
        };
        let anchor = Anchor { tick: 1, boot_ns: 1, raw_ns: 1, real_ns: 1_000_000_001 };
        let mut file = TraceWriter::create(&folder.path().join("app.rmk"), &header, Some(anchor)).unwrap();
        let thread = file.thread(41, "main");
        Self { folder, file, thread }
    }

    fn name(&mut self, source: Source, text: &str) -> WrittenId {
        let domain = if source == Source::Rust { "app" } else { source.as_str() };
        self.file.name(source, domain, text.as_bytes()).unwrap()
    }

    fn args(&mut self, args: &[(&str, Value)]) -> Vec<Field> {
        args.iter().map(|(key, value)| Field::Arg(self.file.label(key).unwrap(), value.clone())).collect()
    }

    fn step(&mut self, ns: u64, step: Step, fields: &[Field]) {
        self.file.step(self.thread, ns, step, fields).unwrap();
    }

    fn begin(&mut self, ns: u64, source: Source, text: &str, args: &[(&str, Value)]) {
        let name = self.name(source, text);
        let fields = self.args(args);
        self.step(ns, Step::Begin(name), &fields);
    }

    fn end(&mut self, ns: u64) {
        self.step(ns, Step::End(0), &[]);
    }

    fn device(&mut self, label: &str, vendor: Vendor, index: u64) -> Field {
        let entry = DeviceEntry {
            label: label.as_bytes(),
            vendor,
            product: b"",
            uuid: None,
            index: Some(index),
            tile: None,
        };
        Field::Device(self.file.device(&entry).unwrap())
    }

    fn queue(&mut self, label: &str, number: Option<u64>) -> Field {
        Field::Queue(self.file.queue(&QueueEntry { label: label.as_bytes(), number }).unwrap())
    }

    /// Device work that is submitted at `ns`, and runs for 500 ns from 1000 ns later.
    fn work(&mut self, ns: u64, kind: Kind, name: WrittenId, fields: &[Field]) {
        let times = [Field::Start(ns + 1000), Field::End(ns + 1500)];
        self.step(ns, Step::Open(kind, name, ns), &[fields, &times].concat());
        self.step(ns, Step::Close(ns), &[]);
    }

    fn finish(self) -> SampleTrace {
        self.file.finish().unwrap();
        SampleTrace::open(self.folder)
    }
}

fn text(text: &str) -> Value {
    Value::Text(text.into())
}

/// Each kind of host event, each type of value, and names that need escapes.
pub fn annotations() -> SampleTrace {
    let mut script = Script::new();
    let args = [
        ("int", Value::Int(-3)),
        ("uint", Value::Uint(u64::MAX)),
        ("whole", Value::Float(2.0)),
        ("small", Value::Float(0.000_025)),
        ("large", Value::Float(1e21)),
        ("nan", Value::Float(f64::NAN)),
        ("bool", Value::Bool(true)),
        ("text", text("a \"b\"\\\n\u{8}\u{c}\u{1b}\u{7f}\u{9b}\u{2028}é")),
    ];
    script.begin(1000, Source::Rust, "step", &args);
    script.begin(1100, Source::Rust, "outer twin", &[]);
    script.begin(1100, Source::Rust, "inner twin", &[]);
    script.end(1200);
    script.end(1200);
    script.begin(1300, Source::Itt, "#say \"a;b\", 12", &[]);
    script.begin(1400, Source::Itt, "crosses", &[]);
    script.step(1500, Step::End(1), &[]);
    script.end(1600);
    script.begin(1700, Source::Roctx, "aten::mm", &[("seq", Value::Int(1)), ("op_id", Value::Int(5))]);
    script.end(1750);
    script.begin(1800, Source::Roctx, "Thunk:gemm", &[("hlo_op", text("gemm")), ("run", Value::Int(7))]);
    script.end(1850);
    let mark = script.name(Source::Rust, "checkpoint");
    script.step(1900, Step::Instant(Kind::Mark, mark), &[]);
    let counter = script.name(Source::Rust, "loss");
    script.step(2000, Step::Instant(Kind::Counter, counter), &[Field::Value(Value::Float(0.25))]);
    let task = script.name(Source::Rust, "request");
    script.step(2100, Step::Open(Kind::Task, task, 1), &[]);
    script.step(2200, Step::Begin(task), &[Field::Task(1)]);
    script.end(2300);
    script.step(2400, Step::Close(1), &[]);
    script.end(3000);
    script.begin(3100, Source::Rust, "never ends", &[]);
    script.step(3500, Step::Live, &[]);
    script.finish()
}

/// A kernel, a copy and a failed call, as the HIP tracer records them.
pub fn hip() -> SampleTrace {
    let mut script = Script::new();
    let device = script.device("Agent 2", Vendor::Amd, 2);
    script.begin(1000, Source::Roctx, "step", &[]);

    script.begin(1100, Source::Hip, "hipLaunchKernel", &[]);
    let name = script.name(Source::Hip, "void scale<float>(float*, int)");
    let queue = script.queue("queue 3", Some(3));
    let launch = Launch {
        kernel_id: Some(9),
        dispatch_id: Some(17),
        shared_bytes: Some(600),
        private_bytes: Some(16),
        block: Some([64, 2, 1]),
        grid_threads: Some([1000, 4, 3]),
        grid_blocks: None,
        scalar_registers: Some(32),
        vector_registers: Some(12),
        accumulation_registers: Some(4),
    };
    script.work(1150, Kind::Kernel, name, &[Field::Launch(launch), device.clone(), queue, Field::Stream(5)]);
    script.end(1200);

    script.begin(1300, Source::Hip, "hipMemcpyAsync", &[]);
    let name = script.name(Source::Hip, "MEMORY_COPY_DEVICE_TO_HOST");
    let queue = script.queue("copies", None);
    let copy = DeviceCopy {
        from: Some(Memory::Device),
        to: Some(Memory::Host),
        bytes: Some(4096),
        from_device: Some(2),
        to_device: Some(1),
    };
    script.work(1350, Kind::Copy, name, &[Field::Copy(copy), device, queue, Field::Stream(5)]);
    script.end(1400);

    script.begin(1500, Source::Hsa, "hsa_amd_memory_fill", &[]);
    script.step(1600, Step::End(0), &[Field::Result(Value::Int(4097))]);
    script.end(3000);
    script.finish()
}

/// A kernel and a copy, as the Level Zero tracer records them.
pub fn level_zero() -> SampleTrace {
    let mut script = Script::new();
    let device = script.device("Intel GPU 0", Vendor::Intel, 0);
    let queue = script.queue("compute 0.0", None);

    script.begin(1100, Source::LevelZero, "zeCommandListAppendLaunchKernel", &[]);
    let name = script.name(Source::LevelZero, "gemm");
    let launch = Launch { block: Some([16, 8, 1]), grid_blocks: Some([4, 3, 2]), ..Launch::default() };
    script.work(1150, Kind::Kernel, name, &[Field::Launch(launch), device.clone(), queue.clone()]);
    script.end(1200);

    script.begin(1300, Source::LevelZero, "zeCommandListAppendMemoryCopy", &[]);
    let name = script.name(Source::LevelZero, "zeCommandListAppendMemoryCopy(M2S)");
    let copy = DeviceCopy {
        from: Some(Memory::Unregistered),
        to: Some(Memory::Shared),
        bytes: Some(256),
        ..DeviceCopy::default()
    };
    script.work(1350, Kind::Copy, name, &[Field::Copy(copy), device, queue]);
    script.end(1400);
    script.finish()
}

/// A kernel on agent 1 and queue 4, whose labels have other numbers in them.
pub fn misleading_labels() -> SampleTrace {
    let mut script = Script::new();
    let fields = [script.device("Agent 7", Vendor::Amd, 1), script.queue("queue 8", Some(4))];
    let name = script.name(Source::Hip, "fill");
    script.work(1000, Kind::Kernel, name, &fields);
    script.finish()
}
