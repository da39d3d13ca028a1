//! The device model, which is the same for every vendor: devices, queues, kernel launches and copies.
//!
//! A device or queue has a block of its own, under an id from the same series as the ids of names. A piece of work is
//! an open and a close record, whose [fields](crate::argument::key) give that id, a [`Launch`] or [`DeviceCopy`], and
//! the times on the device.
//!
//! Runtimes differ in what they tell, so nearly every number is optional. Each layout has a list of them: a word with a
//! bit for each that is there, then those as `u64`. A later release may make a list longer, and a reader takes the part
//! that it knows.

use crate::decode::Decoder;
use crate::encode::{ArrayEncoder, Encoder};
use crate::numbers::{Memory, Vendor};
use crate::text::prefix;

/// Bytes of a label or a product's name; the rest is cut.
const MAX_TEXT: usize = 320;

fn encode_list(out: &mut dyn Encoder, numbers: &[Option<u64>]) {
    let start = out.offset();
    out.skip_word();
    let mut present = 0;
    for (bit, number) in numbers.iter().enumerate() {
        if let Some(number) = number {
            present |= 1 << bit;
            out.long(*number);
        }
    }
    out.set_word(start, present);
}

/// The list must be the last thing in `input`. A number that is cut off is `None`.
fn decode_list(mut input: Decoder<'_>, numbers: &mut [Option<u64>]) {
    let present = input.word().unwrap_or(0);
    for (bit, number) in numbers.iter_mut().enumerate() {
        if present >> bit & 1 == 1 {
            *number = input.long();
        }
    }
}

/// The body of a [`DEVICE`](crate::block::DEVICE) block, after the word with its id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DeviceEntry<'a> {
    /// What users see, such as `Agent 2`. No reader parses it.
    pub label: &'a [u8],
    /// Who made it.
    pub vendor: Vendor,
    /// The product's name, or nothing.
    pub product: &'a [u8],
    /// The same in every process that uses the device.
    pub uuid: Option<[u8; 16]>,
    /// Its number in the vendor's own tools.
    pub index: Option<u64>,
    /// Its number within that device, if it is one tile of several.
    pub tile: Option<u64>,
}

impl<'a> DeviceEntry<'a> {
    /// The vendor, the UUID or zeros, the label, the product, and a list of the index and the tile.
    pub fn encode(&self) -> ArrayEncoder<{ 2 * MAX_TEXT + 48 }> {
        let mut out = ArrayEncoder::new();
        out.word(self.vendor as u32);
        out.padded(&self.uuid.unwrap_or_default());
        out.text(prefix(self.label, MAX_TEXT));
        out.text(prefix(self.product, MAX_TEXT));
        encode_list(&mut out, &[self.index, self.tile]);
        out
    }

    /// `None` if the bytes are cut short.
    pub fn decode(bytes: &'a [u8]) -> Option<Self> {
        let mut input = Decoder::new(bytes);
        let vendor = Vendor::from_number(input.word()?).unwrap_or(Vendor::Unknown);
        let uuid: [u8; 16] = input.bytes(16)?.try_into().ok()?;
        let uuid = if uuid == [0; 16] { None } else { Some(uuid) };
        let label = input.text()?;
        let product = input.text()?;
        let mut numbers = [None; 2];
        decode_list(input, &mut numbers);
        let [index, tile] = numbers;
        Some(Self { label, vendor, product, uuid, index, tile })
    }
}

/// The body of a [`QUEUE`](crate::block::QUEUE) block, after the word with its id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct QueueEntry<'a> {
    /// What users see, such as `queue 1` or `copies`. No reader parses it.
    pub label: &'a [u8],
    /// The id that the runtime has for it, if it has one.
    pub number: Option<u64>,
}

impl<'a> QueueEntry<'a> {
    /// The label, and a list of the number.
    pub fn encode(&self) -> ArrayEncoder<{ MAX_TEXT + 16 }> {
        let mut out = ArrayEncoder::new();
        out.text(prefix(self.label, MAX_TEXT));
        encode_list(&mut out, &[self.number]);
        out
    }

    /// `None` if the bytes are cut short.
    pub fn decode(bytes: &'a [u8]) -> Option<Self> {
        let mut input = Decoder::new(bytes);
        let label = input.text()?;
        let mut numbers = [None];
        decode_list(input, &mut numbers);
        Some(Self { label, number: numbers[0] })
    }
}

/// Sizes along x, y and z.
pub type Dim3 = [u64; 3];

/// How a kernel was launched.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Launch {
    /// The runtime's id of the kernel.
    pub kernel_id: Option<u64>,
    /// The runtime's id of this launch.
    pub dispatch_id: Option<u64>,
    /// Memory that the threads of a block share: AMD's group segment.
    pub shared_bytes: Option<u64>,
    /// Memory for each thread: AMD's private segment.
    pub private_bytes: Option<u64>,
    /// Threads in a block: work-items in a work-group.
    pub block: Option<Dim3>,
    /// The grid in threads, as HSA gives it. It need not be a whole number of blocks.
    pub grid_threads: Option<Dim3>,
    /// The grid in blocks, as Level Zero and CUDA give it.
    pub grid_blocks: Option<Dim3>,
    /// Scalar registers for each wavefront.
    pub scalar_registers: Option<u64>,
    /// Vector registers for each thread.
    pub vector_registers: Option<u64>,
    /// Accumulation registers for each thread.
    pub accumulation_registers: Option<u64>,
}

impl Launch {
    /// How long its list is.
    pub const NUMBERS: usize = 16;

    /// Its fields as a list, in the order in which they are declared.
    pub fn to_numbers(&self) -> [Option<u64>; Self::NUMBERS] {
        let mut numbers = [None; Self::NUMBERS];
        numbers[..4].copy_from_slice(&[
            self.kernel_id,
            self.dispatch_id,
            self.shared_bytes,
            self.private_bytes,
        ]);
        numbers[4..7].copy_from_slice(&spread(self.block));
        numbers[7..10].copy_from_slice(&spread(self.grid_threads));
        numbers[10..13].copy_from_slice(&spread(self.grid_blocks));
        numbers[13..].copy_from_slice(&[
            self.scalar_registers,
            self.vector_registers,
            self.accumulation_registers,
        ]);
        numbers
    }

    /// The reverse of [`to_numbers`](Self::to_numbers).
    pub fn from_numbers(numbers: &[Option<u64>; Self::NUMBERS]) -> Self {
        Self {
            kernel_id: numbers[0],
            dispatch_id: numbers[1],
            shared_bytes: numbers[2],
            private_bytes: numbers[3],
            block: gather(&numbers[4..7]),
            grid_threads: gather(&numbers[7..10]),
            grid_blocks: gather(&numbers[10..13]),
            scalar_registers: numbers[13],
            vector_registers: numbers[14],
            accumulation_registers: numbers[15],
        }
    }

    /// The value of a [`LAUNCH`](crate::argument::key::LAUNCH) field.
    pub fn encode(&self) -> ArrayEncoder<{ 4 + 8 * Self::NUMBERS }> {
        let mut out = ArrayEncoder::new();
        encode_list(&mut out, &self.to_numbers());
        out
    }

    /// Reads the value of that field.
    pub fn decode(bytes: &[u8]) -> Self {
        let mut numbers = [None; Self::NUMBERS];
        decode_list(Decoder::new(bytes), &mut numbers);
        Self::from_numbers(&numbers)
    }
}

fn spread(sizes: Option<Dim3>) -> [Option<u64>; 3] {
    match sizes {
        Some([x, y, z]) => [Some(x), Some(y), Some(z)],
        None => [None; 3],
    }
}

/// An axis that is missing beside one that is there is 0.
fn gather(axes: &[Option<u64>]) -> Option<Dim3> {
    match *axes {
        [None, None, None] => None,
        [x, y, z] => Some([x.unwrap_or(0), y.unwrap_or(0), z.unwrap_or(0)]),
        _ => None,
    }
}

/// A copy or a fill.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DeviceCopy {
    /// What it reads. A fill reads nothing.
    pub from: Option<Memory>,
    /// What it writes.
    pub to: Option<Memory>,
    /// How much it writes.
    pub bytes: Option<u64>,
    /// The [index](DeviceEntry::index) of the device that it reads. To HSA the host is a device too.
    pub from_device: Option<u64>,
    /// Likewise, of the device that it writes.
    pub to_device: Option<u64>,
}

impl DeviceCopy {
    /// The value of a [`COPY`](crate::argument::key::COPY) field: a list of its fields.
    pub fn encode(&self) -> ArrayEncoder<{ 4 + 8 * 5 }> {
        let number = |memory: Option<Memory>| Some(memory? as u64);
        let mut out = ArrayEncoder::new();
        encode_list(
            &mut out,
            &[number(self.from), number(self.to), self.bytes, self.from_device, self.to_device],
        );
        out
    }

    /// Reads the value of that field.
    pub fn decode(bytes: &[u8]) -> Self {
        let memory = |number: Option<u64>| Memory::from_number(number?.try_into().ok()?);
        let mut numbers = [None; 5];
        decode_list(Decoder::new(bytes), &mut numbers);
        let [from, to, bytes, from_device, to_device] = numbers;
        Self { from: memory(from), to: memory(to), bytes, from_device, to_device }
    }

    /// Such as `H2D`, or one letter for a fill, or nothing if it is not known.
    pub fn direction(&self) -> &'static str {
        const DIRECTIONS: [[&str; 4]; 4] = [
            ["H2H", "H2D", "H2S", "H2M"],
            ["D2H", "D2D", "D2S", "D2M"],
            ["S2H", "S2D", "S2S", "S2M"],
            ["M2H", "M2D", "M2S", "M2M"],
        ];
        match (self.from, self.to) {
            (Some(from), Some(to)) => DIRECTIONS[from as usize][to as usize],
            (None, Some(to)) => to.as_str(),
            (_, None) => "",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_forms_fit_and_read_back() {
        let long = [b'x'; 1000];
        let device = DeviceEntry {
            label: &long,
            vendor: Vendor::Amd,
            product: &long,
            uuid: Some([7; 16]),
            index: Some(2),
            tile: Some(1),
        };
        let cut = &long[..MAX_TEXT];
        assert_eq!(
            DeviceEntry::decode(device.encode().as_bytes()),
            Some(DeviceEntry { label: cut, product: cut, ..device })
        );
        let queue = QueueEntry { label: &long, number: Some(u64::MAX) };
        assert_eq!(QueueEntry::decode(queue.encode().as_bytes()), Some(QueueEntry { label: cut, ..queue }));

        let numbers = std::array::from_fn(|index| Some(index as u64 + 1));
        let launch = Launch::from_numbers(&numbers);
        assert_eq!((launch.block, launch.accumulation_registers), (Some([5, 6, 7]), Some(16)));
        assert_eq!(Launch::decode(launch.encode().as_bytes()).to_numbers(), numbers);

        let (from, to) = (Some(Memory::Unregistered), Some(Memory::Shared));
        let copy = DeviceCopy { from, to, bytes: Some(1 << 40), from_device: Some(0), to_device: Some(3) };
        assert_eq!((DeviceCopy::decode(copy.encode().as_bytes()), copy.direction()), (copy, "M2S"));
    }

    #[test]
    fn what_is_not_known_takes_no_room_and_a_longer_list_is_read_in_part() {
        let fill = DeviceCopy { to: Some(Memory::Device), ..DeviceCopy::default() };
        assert_eq!((fill.encode().as_bytes().len(), fill.direction()), (12, "D"));
        let mut later = Vec::new();
        encode_list(&mut later, &[None, Some(1), None, None, None, Some(99), Some(98)]);
        assert_eq!(DeviceCopy::decode(&later), fill);
    }
}
