//! What the arguments of device work say.

use rangemark_format::Memory;
use rangemark_format::device::{DeviceCopy, Dim3, Launch};
use rangemark_trace::{Event, Trace, Value};

pub fn stream(trace: &Trace, event: &Event<'_>) -> Option<u64> {
    trace.arg(event, "stream")?.as_u64()
}

pub fn launch(trace: &Trace, event: &Event<'_>) -> Launch {
    let mut launch = Launch::default();
    for (key, value) in &event.details.args {
        let key = trace.name(*key).text.as_str();
        let number = value.as_u64();
        let set = |sizes: &mut Option<Dim3>, axis: &str| {
            sizes.get_or_insert_default()["xyz".find(axis).unwrap_or(0)] = number.unwrap_or(0);
        };
        match (key, key.rsplit_once('_').unwrap_or_default()) {
            ("dispatch_id", _) => launch.dispatch_id = number,
            ("group_segment_size", _) => launch.shared_bytes = number,
            ("private_segment_size", _) => launch.private_bytes = number,
            ("vgpr_count", _) => launch.vector_registers = number,
            ("accum_vgpr_count", _) => launch.accumulation_registers = number,
            ("sgpr_count", _) => launch.scalar_registers = number,
            (_, ("workgroup_size" | "group_size", axis)) => set(&mut launch.block, axis),
            (_, ("grid_size", axis)) => set(&mut launch.grid_threads, axis),
            (_, ("group_count", axis)) => set(&mut launch.grid_blocks, axis),
            _ => {}
        }
    }
    launch
}

pub fn copy(trace: &Trace, event: &Event<'_>) -> DeviceCopy {
    let number = |key| trace.arg(event, key)?.as_u64();
    let direction = match trace.arg(event, "direction") {
        Some(Value::Text(letters)) => letters,
        _ => "",
    };
    let memory = |letter| if matches!(letter, 'D' | 'S') { Memory::Device } else { Memory::Host };
    DeviceCopy {
        from: direction.chars().next().map(memory),
        to: direction.chars().next_back().map(memory),
        bytes: number("bytes"),
        from_device: number("src_agent"),
        to_device: number("dst_agent"),
    }
}
