//! Device work reads the same from format 2, which types it, and from format 1, which has labels and arguments.

use std::path::Path;

use rangemark_trace::writer::{DeviceEntry, Field, Header, QueueEntry, Step, TraceWriter};
use rangemark_trace::{
    Details, DeviceCopy, Event, Kind, Launch, Memory, Selection, Sink, Source, Trace, Value, Vendor,
};

/// A failed call that submits a kernel and a copy, within a range that has arguments of the same names.
fn write(path: &Path, is_format_1: bool) {
    let mut file = TraceWriter::create(path, &Header { is_format_1, ..Header::default() }, None).unwrap();
    let mut arg = |key: &str, value: Value| Field::Arg(file.label(key).unwrap(), value);
    let of_user = [arg("result", Value::Int(1)), arg("bytes", Value::Int(2))];
    let (mut kernel, mut copy, result);
    if is_format_1 {
        let sizes =
            [("workgroup_size_x", 64), ("workgroup_size_y", 1), ("workgroup_size_z", 1), ("stream", 3)];
        kernel = Vec::from(sizes.map(|(key, number)| arg(key, Value::Int(number))));
        copy = vec![arg("direction", Value::Text("H2D".into())), arg("bytes", Value::Int(4096))];
        result = arg("result", Value::Int(700));
        kernel.push(Field::Queue(file.label("queue 5").unwrap()));
        copy.push(Field::Device(file.label("Agent 2").unwrap()));
    } else {
        kernel =
            vec![Field::Launch(Launch { block: Some([64, 1, 1]), ..Launch::default() }), Field::Stream(3)];
        let (from, to) = (Some(Memory::Host), Some(Memory::Device));
        copy = vec![Field::Copy(DeviceCopy { from, to, bytes: Some(4096), ..DeviceCopy::default() })];
        result = Field::Result(Value::Int(700));
        kernel.push(Field::Queue(file.queue(&QueueEntry { label: b"queue 5", number: Some(5) }).unwrap()));
        let device = DeviceEntry {
            label: b"Agent 2",
            vendor: Vendor::Amd,
            product: b"",
            uuid: None,
            index: Some(2),
            tile: None,
        };
        copy.push(Field::Device(file.device(&device).unwrap()));
    }
    let (range, gpu) =
        (file.name(Source::Rust, "app", b"step").unwrap(), file.name(Source::Hip, "hip", b"work").unwrap());
    let thread = file.thread(1, "");
    let steps: [(Step, &[Field]); 8] = [
        (Step::Begin(range), &[]),
        (Step::Begin(gpu), &[]),
        (Step::Open(Kind::Kernel, gpu, 1), &kernel),
        (Step::Close(1), &[]),
        (Step::Open(Kind::Copy, gpu, 2), &[]),
        (Step::Close(2), &copy),
        (Step::End(0), &[result]),
        (Step::End(0), &of_user),
    ];
    for (ns, (step, fields)) in (1..).zip(steps) {
        file.step(thread, ns, step, fields).unwrap();
    }
    file.finish().unwrap();
}

struct AllDetails(Vec<Details>);

impl Sink for AllDetails {
    fn event(&mut self, event: &Event<'_>) {
        self.0.push(event.details.clone());
    }
}

#[test]
fn both_formats_give_typed_fields_and_the_arguments_of_release_1() {
    for is_format_1 in [true, false] {
        let folder = tempfile::tempdir().unwrap();
        write(&folder.path().join("a.rmk"), is_format_1);
        let trace = Trace::open(&[&folder]).unwrap();
        let mut reading = trace.read(&Selection::default(), || AllDetails(Vec::new())).unwrap();
        assert_eq!(reading.findings.notes, [""; 0]);
        let [kernel, copy, call, range] = reading.sinks.remove(0).0.try_into().unwrap();
        let args = |details: &Details| {
            Vec::from_iter(
                details.args.iter().map(|(key, value)| format!("{}={value}", trace.name(*key).text)),
            )
            .join(" ")
        };

        assert_eq!(args(&kernel), "workgroup_size_x=64 workgroup_size_y=1 workgroup_size_z=1 stream=3");
        assert_eq!((kernel.launch.unwrap().block, kernel.stream), (Some([64, 1, 1]), Some(3)));
        assert_eq!(trace.queue(kernel.queue.unwrap()).unwrap().number, Some(5));

        assert_eq!(args(&copy), "direction=H2D bytes=4096");
        let device = trace.device(copy.device.unwrap()).unwrap();
        assert_eq!(
            (&*trace.name(device.label).text, device.vendor, device.index),
            ("Agent 2", Vendor::Amd, Some(2))
        );
        assert_eq!(copy.copy.map(|copy| (copy.direction(), copy.bytes)), Some(("H2D", Some(4096))));

        assert_eq!((args(&call), call.result), ("result=700".into(), Some(Value::Int(700))));
        assert_eq!((args(&range), range.result, range.copy), ("result=1 bytes=2".into(), None, None));
    }
}
