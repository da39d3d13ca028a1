//! A small trace for the tests, with an event of every kind, and the snapshots that they compare their output with.

use std::io::{self, Write};
use std::path::Path;
use std::sync::atomic::AtomicU64;

use rangemark_trace::chunks::ExportInput;
use rangemark_trace::text::Style;
use rangemark_trace::writer::{Field, Header, Step, TraceWriter, WrittenThread};
use rangemark_trace::{DeviceCopy, Kind, Selection, Source, Trace, Value};

pub const PLAIN: Style = Style { width: 160, colour: false };

const US: u64 = 1000;
const MS: u64 = 1000 * US;

/// Compares what `write` writes with a file in `snapshots/`. `UPDATE_EXPECT=1 cargo test` renews those.
pub fn assert_snapshot(name: &str, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) {
    let mut bytes = Vec::new();
    write(&mut bytes).unwrap();
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("snapshots").join(name);
    expect_test::expect_file![path].assert_eq(&String::from_utf8(bytes).unwrap());
}

/// Two ranks that take three steps each. Rank 0 also serves a request and uses a GPU, and rank 1 hangs at the end.
pub struct SampleJob {
    pub trace: Trace,
    pub selection: Selection,
    progress: AtomicU64,
    _folder: tempfile::TempDir,
}

impl SampleJob {
    /// `slowdown` multiplies the time of `solve`.
    pub fn new(slowdown: u64) -> Self {
        let folder = tempfile::tempdir().unwrap();
        for rank in 0..2 {
            write_rank(&folder.path().join(format!("rank{rank}.rmk")), rank, slowdown).unwrap();
        }
        let trace = Trace::open(&[folder.path()]).unwrap();
        Self { trace, selection: Selection::default(), progress: AtomicU64::new(0), _folder: folder }
    }

    pub fn input(&self) -> ExportInput<'_> {
        ExportInput { trace: &self.trace, selection: &self.selection, progress: &self.progress }
    }
}

fn write_rank(path: &Path, rank: u32, slowdown: u64) -> io::Result<()> {
    let pid = 100 * (rank + 1);
    let header = Header {
        process: pid.into(),
        pid,
        rank: Some(rank),
        host: b"node",
        program: b"solver",
        ..Header::default()
    };
    let mut file = TraceWriter::create(path, &header, None)?;
    let main = file.thread(pid, "main");
    write_steps(&mut file, main, slowdown * (1 + 2 * u64::from(rank)) * MS)?;
    let worker = file.thread(pid + 1, "worker");
    if rank == 0 {
        write_request(&mut file, worker)?;
        write_gpu_work(&mut file, worker)?;
    } else {
        write_hang(&mut file, worker)?;
    }
    file.finish()
}

fn write_steps(file: &mut TraceWriter, thread: WrittenThread, solve_ns: u64) -> io::Result<()> {
    let step = file.name(Source::Rust, "app", b"step")?;
    let solve = file.name(Source::Rust, "app", b"solve")?;
    let residual = file.name(Source::Rust, "app", b"residual")?;
    let saved = file.name(Source::Rust, "app", b"=saved")?;
    let index_key = file.label("index")?;
    let mut ns = MS;
    for index in 1..=3 {
        file.step(thread, ns, Step::Begin(step), &[Field::Arg(index_key, Value::Uint(index))])?;
        file.step(thread, ns + 100 * US, Step::Begin(solve), &[])?;
        ns += 100 * US + index * solve_ns;
        file.step(thread, ns, Step::End(0), &[])?;
        let value = Field::Value(Value::Float(1.0 / (1 << index) as f64));
        file.step(thread, ns + US, Step::Instant(Kind::Counter, residual), &[value])?;
        file.step(thread, ns + 2 * US, Step::Instant(Kind::Mark, saved), &[])?;
        file.step(thread, ns + 50 * US, Step::End(0), &[])?;
        ns += MS;
    }
    Ok(())
}

/// A task that is polled twice.
fn write_request(file: &mut TraceWriter, thread: WrittenThread) -> io::Result<()> {
    let request = file.name(Source::Rust, "app", b"request")?;
    let parse = file.name(Source::Rust, "app", b"parse")?;
    file.step(thread, MS, Step::Open(Kind::Task, request, 1), &[])?;
    for ns in [2 * MS, 4 * MS] {
        file.step(thread, ns, Step::Begin(request), &[Field::Task(1)])?;
        file.step(thread, ns + 10 * US, Step::Begin(parse), &[])?;
        file.step(thread, ns + 70 * US, Step::End(0), &[])?;
        file.step(thread, ns + 100 * US, Step::End(0), &[])?;
    }
    file.step(thread, 5 * MS, Step::Close(1), &[])
}

/// Within one range: a kernel, a copy, and a call that fails.
fn write_gpu_work(file: &mut TraceWriter, thread: WrittenThread) -> io::Result<()> {
    let offload = file.name(Source::Rust, "app", b"offload")?;
    file.step(thread, 6 * MS, Step::Begin(offload), &[])?;
    let copy = Field::Copy(DeviceCopy { bytes: Some(4096), ..DeviceCopy::default() });
    for (ns, call, kind, name, mut fields) in [
        (7 * MS, "hipLaunchKernel", Kind::Kernel, "gemm", vec![]),
        (8 * MS, "hipMemcpyAsync", Kind::Copy, "copy to device", vec![copy]),
    ] {
        let call = file.name(Source::Hip, "hip", call.as_bytes())?;
        let name = file.name(Source::Hip, "hip", name.as_bytes())?;
        fields.extend([Field::Start(ns + 40 * US), Field::End(ns + 440 * US)]);
        file.step(thread, ns, Step::Begin(call), &[])?;
        file.step(thread, ns + 5 * US, Step::Open(kind, name, ns), &fields)?;
        file.step(thread, ns + 10 * US, Step::End(0), &[])?;
        file.step(thread, ns + 500 * US, Step::Close(ns), &[])?;
    }
    let malloc = file.name(Source::Hip, "hip", b"hipMalloc")?;
    let result = Field::Result(Value::Int(2));
    file.step(thread, 9 * MS, Step::Begin(malloc), &[])?;
    file.step(thread, 9 * MS + 20 * US, Step::End(0), &[result])?;
    file.step(thread, 10 * MS, Step::End(0), &[])
}

/// Two tasks that never end, one of them within a poll that waits for a lock.
fn write_hang(file: &mut TraceWriter, thread: WrittenThread) -> io::Result<()> {
    let request = file.name(Source::Rust, "app", b"request")?;
    let lock = file.name(Source::Rust, "app", b"lock")?;
    let path = Field::Arg(file.label("path")?, Value::Text("/data".into()));
    file.step(thread, MS, Step::Open(Kind::Task, request, 1), &[])?;
    file.step(thread, 2 * MS, Step::Open(Kind::Task, request, 2), &[])?;
    file.step(thread, 3 * MS, Step::Begin(request), &[Field::Task(2)])?;
    file.step(thread, 4 * MS, Step::Begin(lock), &[path])
}
