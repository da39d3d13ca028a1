//! Typed device work, read back from the file with the format's decoder.

use rangemark_format::argument::{Arguments, RawValue, key};
use rangemark_format::block::{self, BlockHead, HEAD_SIZE};
use rangemark_format::record::{self, Action, Record, RecordPosition};
use rangemark_format::{Kind, header, u32_at};
use rangemark_recorder::device::{
    self, DeviceCopy, DeviceEntry, DeviceWork, Launch, Placement, QueueEntry, Vendor,
};
use rangemark_recorder::{self as recorder, Count, Level, Role, Settings, Source, Time, Value};

/// The kind and the body of each block. A thread's buffer counts as the block of events inside it.
fn blocks(file: &[u8]) -> Vec<(u16, &[u8])> {
    let mut blocks = Vec::new();
    for offset in (header::SIZE..file.len()).step_by(4) {
        if let Some(head) = BlockHead::decode(&file[offset..]).or(BlockHead::decode_growing(&file[offset..]))
        {
            blocks.push((head.kind, &file[offset + HEAD_SIZE..][..head.length as usize]));
        }
    }
    blocks
}

fn actions(events: &[u8]) -> Vec<(Action, Vec<(u32, RawValue<'_>)>)> {
    let mut actions = Vec::new();
    let mut fields = Vec::new();
    let mut position = RecordPosition::default();
    while let Some((record, next)) = record::decode(events, position) {
        match record {
            Record::Arguments(body) => fields.extend(Arguments::new(body)),
            Record::Action(action) => actions.push((action, std::mem::take(&mut fields))),
            _ => {}
        }
        position = next;
    }
    actions
}

#[test]
fn devices_and_queues_are_written_once_and_work_refers_to_them() {
    let folder = format!("{}/device-{}", env!("CARGO_TARGET_TMPDIR"), recorder::real_ns());
    recorder::configure(|| Settings { output: folder.as_bytes(), log: Level::Quiet, ..Settings::DEFAULT });
    recorder::enable(Role::Program);

    let gpu = DeviceEntry {
        label: b"Agent 2",
        vendor: Vendor::Amd,
        product: b"MI300",
        uuid: Some([7; 16]),
        index: Some(2),
        tile: None,
    };
    let queue = QueueEntry { label: b"queue 1", number: Some(1) };
    let placement = || Placement {
        device: Some(device::device(&gpu)),
        queue: Some(device::queue(&queue)),
        stream: Some(5),
    };
    let launch = Launch { block: Some([64, 1, 1]), ..Launch::default() };
    let copy = DeviceCopy { bytes: Some(4096), ..DeviceCopy::default() };
    let name = recorder::name(recorder::domain(Source::Hip, b"hip"), b"work");

    let call = recorder::begin(name).unwrap();
    let kernel = device::submit(name, &DeviceWork::Kernel(launch), placement()).unwrap();
    let lost = device::submit(name, &DeviceWork::Copy(copy), Placement::default()).unwrap();
    device::end_failed(call, Value::Int(-3));
    device::complete(kernel, Time::Boot(10), Time::Boot(20), placement());
    device::lose(lost);

    let file = std::fs::read(std::str::from_utf8(recorder::trace_file().unwrap()).unwrap()).unwrap();
    // Windows deletes no file that is mapped.
    let _ = std::fs::remove_dir_all(folder);
    let only = |kind| {
        let found = Vec::from_iter(blocks(&file).into_iter().filter(|block| block.0 == kind));
        assert_eq!(found.len(), 1, "blocks of kind {kind}");
        found[0].1
    };
    assert_eq!(DeviceEntry::decode(&only(block::DEVICE)[4..]), Some(gpu));
    assert_eq!(QueueEntry::decode(&only(block::QUEUE)[4..]), Some(queue));
    assert_eq!(header::LiveFields(&file).counts()[Count::LostDeviceTime as usize], 1);

    let placed = [
        (key::DEVICE, RawValue::Name(u32_at(only(block::DEVICE), 0).unwrap())),
        (key::QUEUE, RawValue::Name(u32_at(only(block::QUEUE), 0).unwrap())),
        (key::STREAM, RawValue::Int(5)),
    ];
    let times = [(key::START, RawValue::Time(Time::Boot(10))), (key::END, RawValue::Time(Time::Boot(20)))];
    let open = |kind, key: recorder::Key| Action::Open {
        what: block::KindAndName::new(kind, name.number()),
        key: key.0.get(),
    };
    let (launch, copy) = (launch.encode(), copy.encode());
    let expected = [
        (Action::Begin { name: name.number() }, vec![]),
        (
            open(Kind::Kernel, kernel),
            [&[(key::LAUNCH, RawValue::Bytes(launch.as_bytes()))], &placed[..]].concat(),
        ),
        (open(Kind::Copy, lost), vec![(key::COPY, RawValue::Bytes(copy.as_bytes()))]),
        (Action::End { newer: 0 }, vec![(key::RESULT, RawValue::Int(-3))]),
        (Action::Close { key: kernel.0.get() }, [&times[..], &placed].concat()),
        (Action::Cancel { key: lost.0.get() }, vec![]),
    ];
    assert_eq!(actions(only(block::EVENTS)), expected);
}
