use std::io;
use std::sync::atomic::AtomicU64;

use rangemark_format::Vendor;
use rangemark_format::device::{DeviceCopy, DeviceEntry, Launch};
use rangemark_trace::chunks::ExportInput;
use rangemark_trace::writer::{Field, Header, Step, TraceWriter};
use rangemark_trace::{Kind, Selection, Source, Trace, Value};

use super::flags::TextFlags;
use super::{log, tables};

/// Within a oneCCL task: two launches of a kernel, a copy, and a call that fails.
fn write_sample(path: &std::path::Path) -> io::Result<()> {
    let mut file = TraceWriter::create(path, &Header { pid: 40, ..Header::default() }, None)?;
    let thread = file.thread(41, "main");
    let collective = file.name(Source::Itt, "oneCCL::API", b"allreduce")?;
    file.step(thread, 1000, Step::Begin(collective), &[])?;
    let device = file.device(&DeviceEntry {
        label: b"Intel GPU 0",
        vendor: Vendor::Intel,
        product: b"",
        uuid: None,
        index: Some(0),
        tile: None,
    })?;
    let launch = Launch { block: Some([16, 8, 1]), grid_blocks: Some([4, 3, 2]), ..Launch::default() };
    let copy = DeviceCopy { bytes: Some(256), ..DeviceCopy::default() };
    for (ns, call, kind, name, description) in [
        (2000, "zeCommandListAppendLaunchKernel", Kind::Kernel, "gemm<1, 2>", Field::Launch(launch)),
        (4000, "zeCommandListAppendLaunchKernel", Kind::Kernel, "gemm<1, 2>", Field::Launch(launch)),
        (6000, "zeCommandListAppendMemoryCopy", Kind::Copy, "copy(M2D)", Field::Copy(copy)),
    ] {
        let call = file.name(Source::LevelZero, "level-zero", call.as_bytes())?;
        let name = file.name(Source::LevelZero, "level-zero", name.as_bytes())?;
        let fields =
            [description, Field::Device(device), Field::Start(ns + 300), Field::End(ns + 300 + ns / 10)];
        file.step(thread, ns, Step::Begin(call), &[])?;
        file.step(thread, ns + 50, Step::Open(kind, name, ns), &fields)?;
        file.step(thread, ns + 100, Step::End(0), &[])?;
        file.step(thread, ns + 1000, Step::Close(ns), &[])?;
    }
    let call = file.name(Source::LevelZero, "level-zero", b"zeEventQueryStatus")?;
    let result = Field::Result(Value::Text("ZE_RESULT_NOT_READY".into()));
    file.step(thread, 8000, Step::Begin(call), &[])?;
    file.step(thread, 8010, Step::End(0), &[result])?;
    file.step(thread, 9000, Step::End(0), &[])?;
    file.finish()
}

#[test]
fn every_log_and_table() {
    let folder = tempfile::tempdir().unwrap();
    write_sample(&folder.path().join("app.rmk")).unwrap();
    let trace = Trace::open(&[folder.path()]).unwrap();
    let input = ExportInput { trace: &trace, selection: &Selection::default(), progress: &AtomicU64::new(0) };
    let flags = TextFlags {
        call_logging: true,
        host_timing: true,
        device_timing: true,
        kernel_submission: true,
        device_timeline: true,
        ccl_summary_report: true,
        verbose: true,
        pid: true,
        tid: true,
    };
    let mut text = Vec::new();
    let (_, timings) = log::write(input, &flags, &mut text).unwrap();
    tables::write(&timings, &trace, &flags, &mut text).unwrap();
    expect_test::expect_file!["expected.txt"].assert_eq(&String::from_utf8(text).unwrap());
}
