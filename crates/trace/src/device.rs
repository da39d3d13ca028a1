//! Devices and queues, and the bridge between typed device work and the arguments that exports show for it.
//!
//! A reader learns what a launch or copy is from [`Details::launch`] and its neighbours. Users know the same numbers as
//! arguments, under the names in [`ARGUMENT_NAMES`]. Format 2 stores only the typed form and format 1 only the
//! arguments, so this module derives the missing one. It is the one place that matches a name or parses a label.

use rangemark_format::device::{DeviceCopy, DeviceEntry, Launch, QueueEntry};
use rangemark_format::text::number;
use rangemark_format::{Memory, Source, Vendor};

use crate::model::{Details, Name, NameId, Value};

/// A GPU, or one tile of one. To HSA the host's processors are devices too.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Device {
    /// What users see. Events refer to the device by this.
    pub label: NameId,
    pub vendor: Vendor,
    /// The product's name, or nothing.
    pub product: String,
    /// The same in every process that uses the device.
    pub uuid: Option<[u8; 16]>,
    /// Its number in the vendor's own tools.
    pub index: Option<u64>,
    /// Its number within that device, if it is one tile of several.
    pub tile: Option<u64>,
}

/// A hardware queue, or whatever else a runtime submits work through.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Queue {
    /// What users see. Events refer to the queue by this.
    pub label: NameId,
    /// The id that the runtime has for it, if it has one.
    pub number: Option<u64>,
}

/// The first are in the order of [`Launch::to_numbers`], and the constants below say where the others are.
#[rustfmt::skip]
pub(crate) const ARGUMENT_NAMES: [&str; 34] = [
    "kernel_id", "dispatch_id", "group_segment_size", "private_segment_size",
    "workgroup_size_x", "workgroup_size_y", "workgroup_size_z",
    "grid_size_x", "grid_size_y", "grid_size_z",
    "group_count_x", "group_count_y", "group_count_z",
    "sgpr_count", "vgpr_count", "accum_vgpr_count",
    "group_size_x", "group_size_y", "group_size_z",
    "direction", "bytes", "src_agent", "dst_agent", "stream", "result",
    "block_x", "block_y", "block_z", "grid_x", "grid_y", "grid_z", "shared_bytes", "registers", "inferred_range",
];
const SHARED_BYTES: usize = 2;
const BLOCK: usize = 4;
const GRID_BLOCKS: usize = 10;
const REGISTERS: usize = 14;
/// Level Zero has its own names for a block's size.
const LEVEL_ZERO_BLOCK: usize = 16;
const DIRECTION: usize = 19;
const BYTES: usize = 20;
const FROM_DEVICE: usize = 21;
const TO_DEVICE: usize = 22;
const STREAM: usize = 23;
const RESULT: usize = 24;
/// So has CUDA, for all that it tells of a launch.
const CUDA_BLOCK: usize = 25;
const CUDA_GRID: usize = 28;
const CUDA_SHARED_BYTES: usize = 31;
const CUDA_REGISTERS: usize = 32;
const INFERRED_RANGE: usize = 33;

/// The id of each of [`ARGUMENT_NAMES`] in a trace that has device work.
pub(crate) struct ArgumentKeys(pub [NameId; ARGUMENT_NAMES.len()]);

impl Default for ArgumentKeys {
    fn default() -> Self {
        Self([NameId(0); ARGUMENT_NAMES.len()])
    }
}

/// Adds the arguments that stand for the typed fields of a kernel or copy.
pub(crate) fn add_work_arguments(details: &mut Details, source: Source, keys: &ArgumentKeys) {
    let mut numbers = [None; ARGUMENT_NAMES.len()];
    if let Some(launch) = &details.launch {
        numbers[..Launch::NUMBERS].copy_from_slice(&launch.to_numbers());
    }
    if let Some(copy) = &details.copy {
        if !copy.direction().is_empty() {
            details.args.push((keys.0[DIRECTION], Value::Text(copy.direction().into())));
        }
        numbers[BYTES] = copy.bytes;
        numbers[FROM_DEVICE] = copy.from_device;
        numbers[TO_DEVICE] = copy.to_device;
    }
    numbers[STREAM] = details.stream;
    details.args.reserve(numbers.iter().flatten().count());
    for (index, number) in numbers.iter().enumerate() {
        if let Some(number) = *number {
            details.args.push((keys.0[in_vendors_words(index, source)], Value::unsigned(number)));
        }
    }
}

/// The index of the name that a runtime's users know a number by.
fn in_vendors_words(index: usize, source: Source) -> usize {
    let is_axis_of = |first: usize| (first..first + 3).contains(&index);
    match source {
        Source::LevelZero if is_axis_of(BLOCK) => index - BLOCK + LEVEL_ZERO_BLOCK,
        Source::Cuda if is_axis_of(BLOCK) => index - BLOCK + CUDA_BLOCK,
        Source::Cuda if is_axis_of(GRID_BLOCKS) => index - GRID_BLOCKS + CUDA_GRID,
        Source::Cuda if index == SHARED_BYTES => CUDA_SHARED_BYTES,
        Source::Cuda if index == REGISTERS => CUDA_REGISTERS,
        _ => index,
    }
}

/// Marks work that counts towards another thread's ranges, with the innermost of those.
pub(crate) fn add_inferred_argument(details: &mut Details, names: &[Name], keys: &ArgumentKeys) {
    if let Some(range) = details.inferred_ancestors.last() {
        details
            .args
            .push((keys.0[INFERRED_RANGE], Value::Text(names[range.0 as usize].text.as_str().into())));
    }
}

/// The key under which a failed call's result is shown.
pub(crate) fn result_key(keys: &ArgumentKeys) -> NameId {
    keys.0[RESULT]
}

/// Sets the typed fields of a call or of device work from the arguments that format 1 has in their place.
pub(crate) fn type_format_1_arguments(details: &mut Details, names: &[Name]) {
    let mut numbers = [None; ARGUMENT_NAMES.len()];
    let mut copy = DeviceCopy::default();
    for (key, value) in &details.args {
        let key = &names[key.0 as usize].text;
        let Some(index) = ARGUMENT_NAMES.iter().position(|name| name == key) else { continue };
        match (index, value) {
            (RESULT, _) => details.result = Some(value.clone()),
            (DIRECTION, Value::Text(letters)) => match *letters.as_bytes() {
                [from, b'2', to] => (copy.from, copy.to) = (memory(from), memory(to)),
                [to] => copy.to = memory(to),
                _ => {}
            },
            (LEVEL_ZERO_BLOCK..DIRECTION, _) => numbers[index - LEVEL_ZERO_BLOCK + BLOCK] = value.as_u64(),
            _ => numbers[index] = value.as_u64(),
        }
    }
    details.stream = numbers[STREAM];
    copy.bytes = numbers[BYTES];
    copy.from_device = numbers[FROM_DEVICE];
    copy.to_device = numbers[TO_DEVICE];
    if copy != DeviceCopy::default() {
        details.copy = Some(Box::new(copy));
    } else if let Some(launch) = numbers.first_chunk() {
        if launch.iter().any(Option::is_some) {
            details.launch = Some(Box::new(Launch::from_numbers(launch)));
        }
    }
}

fn memory(letter: u8) -> Option<Memory> {
    Memory::ALL.iter().copied().find(|memory| memory.as_str().as_bytes() == [letter])
}

/// The device that a label of format 1 stands for: `Agent 2` from HIP and imports, `device 0.1: Arc` from Level Zero.
pub(crate) fn format_1_device(label: &[u8]) -> Option<DeviceEntry<'_>> {
    let mut device =
        DeviceEntry { label, vendor: Vendor::Amd, product: b"", uuid: None, index: None, tile: None };
    if label == b"Agent" {
        return Some(device);
    }
    if let Some(index) = label.strip_prefix(b"Agent ") {
        device.index = Some(number(index)?);
        return Some(device);
    }
    let (numbers, product) = split_once(label.strip_prefix(b"device ")?, b':');
    let (index, tile) = split_once(numbers, b'.');
    device.vendor = Vendor::Intel;
    device.product = product.trim_ascii_start();
    device.index = Some(number(index)?);
    device.tile = number(tile);
    Some(device)
}

/// The queue that a label of format 1 stands for, if the label has the runtime's id.
pub(crate) fn format_1_queue(label: &[u8]) -> Option<QueueEntry<'_>> {
    Some(QueueEntry { label, number: Some(number(label.strip_prefix(b"queue ")?)?) })
}

/// With no separator, the second part is empty.
fn split_once(text: &[u8], separator: u8) -> (&[u8], &[u8]) {
    match text.iter().position(|&byte| byte == separator) {
        Some(at) => (&text[..at], &text[at + 1..]),
        None => (text, b""),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn typed_work_survives_the_way_through_its_arguments() {
        let label = |text: &str| Name {
            text: text.into(),
            mangled: None,
            domain: String::new(),
            source: Source::Rust,
            site: None,
        };
        let names = ARGUMENT_NAMES.map(label);
        let keys = ArgumentKeys(std::array::from_fn(|index| NameId(index as u32)));
        let launch = Launch::from_numbers(&std::array::from_fn(|index| Some(index as u64)));
        let fill = DeviceCopy { to: Some(Memory::Shared), bytes: Some(u64::MAX), ..DeviceCopy::default() };
        let copy = DeviceCopy { from: Some(Memory::Host), from_device: Some(0), to_device: Some(2), ..fill };
        for source in [Source::LevelZero, Source::Hip] {
            for mut typed in [
                Details { launch: Some(launch.into()), stream: Some(0), ..Details::default() },
                Details { copy: Some(fill.into()), ..Details::default() },
                Details { copy: Some(copy.into()), ..Details::default() },
            ] {
                add_work_arguments(&mut typed, source, &keys);
                let mut untyped = Details { args: typed.args.clone(), ..Details::default() };
                type_format_1_arguments(&mut untyped, &names);
                assert_eq!(untyped, typed);
            }
        }
    }

    #[test]
    fn labels_of_format_1() {
        let parsed = |label: &'static str| {
            let device = format_1_device(label.as_bytes())?;
            Some((device.vendor, device.index, device.tile, device.product))
        };
        assert_eq!(parsed("Agent 2"), Some((Vendor::Amd, Some(2), None, &b""[..])));
        assert_eq!(parsed("device 0"), Some((Vendor::Intel, Some(0), None, &b""[..])));
        assert_eq!(
            parsed("device 3.1: Max 1.5: x"),
            Some((Vendor::Intel, Some(3), Some(1), &b"Max 1.5: x"[..]))
        );
        assert_eq!((parsed("device count"), parsed("Agent Smith")), (None, None));
        assert_eq!(format_1_queue(b"queue 7").unwrap().number, Some(7));
        assert_eq!(format_1_queue(b"queue 0 (engine 0.0)"), None);
    }
}
