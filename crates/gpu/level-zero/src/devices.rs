//! Devices and queues: their entries in the trace, and the devices' clocks.

use std::ptr::null_mut;

use level_zero_sys::*;
use rangemark_recorder::device::{self, DeviceEntry, DeviceHandle, QueueEntry, QueueHandle, Vendor};
use rangemark_recorder::text::Text;

use crate::clock::DeviceClock;
use crate::driver::{ZeDevice, check};
use crate::handle_map::HandleMap;
use crate::memory;
use crate::warning::warn;

/// Devices are numbered in the order in which the program was told of them, and tiles within their device.
#[derive(Clone)]
pub(crate) struct DeviceNumber {
    index: u64,
    tile: Option<u64>,
    /// Such as `device 0`, or `device 0.1` for its second tile.
    label: Text<80>,
}

pub(crate) struct DeviceInfo {
    pub in_trace: DeviceHandle,
    pub clock: Option<DeviceClock>,
    /// For each group of engines, whether it runs kernels.
    compute_groups: Vec<bool>,
}

#[derive(Default)]
pub(crate) struct Devices {
    pub numbers: DeviceNumbers,
    in_use: HandleMap<ZeDevice, DeviceInfo>,
}

impl Devices {
    /// A device that the program is using. The driver is asked about no other.
    pub fn get(&mut self, ze: &Loader, device: ZeDevice) -> &mut DeviceInfo {
        self.in_use.get_or_insert_with(device, || DeviceInfo::query(ze, device, self.numbers.assign(device)))
    }
}

#[derive(Default)]
pub(crate) struct DeviceNumbers {
    assigned: HandleMap<ZeDevice, DeviceNumber>,
    next_index: u64,
}

impl DeviceNumbers {
    /// Gives a device the next number, unless it has one.
    pub fn assign(&mut self, device: ZeDevice) -> &DeviceNumber {
        self.assigned.get_or_insert_with(device, || {
            let index = self.next_index;
            self.next_index += 1;
            let mut label = Text::new();
            label.print(format_args!("device {index}"));
            DeviceNumber { index, tile: None, label }
        })
    }

    pub fn assign_tiles(&mut self, device: ZeDevice, tiles: &[ZeDevice]) {
        let parent = self.assign(device).clone();
        for (position, &tile) in tiles.iter().enumerate() {
            if !self.assigned.contains(tile) {
                let mut number = parent.clone();
                number.label.print(format_args!(".{position}"));
                // A part of a tile counts as that tile.
                number.tile = Some(parent.tile.unwrap_or(position as u64));
                self.assigned.insert(tile, number);
            }
        }
    }
}

impl DeviceInfo {
    #[cold]
    fn query(ze: &Loader, device: ZeDevice, number: &DeviceNumber) -> Self {
        let stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2;
        let mut properties = ze_device_properties_t { stype, ..Default::default() };
        // SAFETY: the program is using the device, and `properties` is live.
        let result = unsafe { ze.zeDeviceGetProperties(device, &mut properties) };
        let clock = DeviceClock::new(&properties);
        if let Err(error) = check("zeDeviceGetProperties", result) {
            error.warn();
        } else if clock.is_none() {
            warn(format_args!("a Level Zero device has no clock, so its work is counted as lost"));
        }
        Self {
            in_trace: define_device(number, &properties),
            clock,
            compute_groups: query_compute_groups(ze, device),
        }
    }

    pub fn runs_kernels(&self, ordinal: u32) -> bool {
        self.compute_groups.get(ordinal as usize) == Some(&true)
    }
}

fn define_device(number: &DeviceNumber, properties: &ze_device_properties_t) -> DeviceHandle {
    let mut product = Text::<320>::new();
    for character in &properties.name {
        if *character == 0 {
            break;
        }
        product.push(&character.to_ne_bytes());
    }
    let mut label = Text::<320>::new();
    label.push(number.label.as_bytes());
    if !product.as_bytes().is_empty() {
        label.push(b": ");
        label.push(product.as_bytes());
    }
    device::device(&DeviceEntry {
        label: label.as_bytes(),
        vendor: Vendor::Intel,
        product: product.as_bytes(),
        uuid: Some(properties.uuid),
        index: Some(number.index),
        tile: number.tile,
    })
}

/// Empty if the driver cannot say.
fn query_compute_groups(ze: &Loader, device: ZeDevice) -> Vec<bool> {
    let mut computes = Vec::new();
    let mut count = 0;
    // SAFETY: the program is using the device. With no array, the call only counts.
    if unsafe { ze.zeDeviceGetCommandQueueGroupProperties(device, &mut count, null_mut()) }
        != ZE_RESULT_SUCCESS
    {
        return computes;
    }
    let mut groups = Vec::new();
    for _ in 0..count {
        groups.push(ze_command_queue_group_properties_t::default());
    }
    // SAFETY: the program is using the device, and the array has room for `count` groups.
    unsafe { ze.zeDeviceGetCommandQueueGroupProperties(device, &mut count, groups.as_mut_ptr()) };
    for group in &groups {
        computes.push(group.flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE != 0);
    }
    computes
}

/// A command queue, or the queue inside an immediate list.
#[derive(Clone, Copy)]
pub(crate) struct QueueInfo {
    /// Never reused.
    pub id: u64,
    /// It is in the label, and is reused, so that a program that keeps making queues does not keep making tracks.
    number: usize,
    pub in_trace: QueueHandle,
    /// A submission returns only when its work has ended.
    pub is_synchronous: bool,
}

/// The engine that a queue feeds.
#[derive(Clone, Copy, Default)]
pub(crate) struct DeviceEngine {
    /// Its group.
    pub ordinal: u32,
    /// Its place within that group.
    pub index: u32,
}

#[derive(Default)]
pub(crate) struct QueueNumbers {
    last_id: u64,
    is_taken: Vec<bool>,
}

impl QueueNumbers {
    /// `noun` starts the queue's label.
    pub fn assign(&mut self, noun: &str, engine: Option<DeviceEngine>, is_synchronous: bool) -> QueueInfo {
        let number = self.is_taken.iter().position(|is_taken| !is_taken).unwrap_or(self.is_taken.len());
        match self.is_taken.get_mut(number) {
            Some(is_taken) => *is_taken = true,
            None => memory::push(&mut self.is_taken, true),
        }
        self.last_id += 1;
        let mut label = Text::<80>::new();
        label.print(format_args!("{noun} {number}"));
        if let Some(DeviceEngine { ordinal, index }) = engine {
            label.print(format_args!(" (engine {ordinal}.{index})"));
        }
        let in_trace = device::queue(&QueueEntry { label: label.as_bytes(), number: None });
        QueueInfo { id: self.last_id, number, in_trace, is_synchronous }
    }

    pub fn release(&mut self, queue: QueueInfo) {
        if let Some(is_taken) = self.is_taken.get_mut(queue.number) {
            *is_taken = false;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tiles_are_numbered_within_their_device() {
        let [first, second, left, right] =
            [8, 16, 24, 32].map(|address| ze_device_handle_t(std::ptr::without_provenance_mut(address)));
        let mut numbers = DeviceNumbers::default();
        numbers.assign(first);
        numbers.assign_tiles(second, &[left, right]);
        let number = numbers.assign(right);
        assert_eq!((number.label.as_bytes(), number.index, number.tile), (&b"device 1.1"[..], 1, Some(1)));
        let number = numbers.assign(second);
        assert_eq!((number.label.as_bytes(), number.index, number.tile), (&b"device 1"[..], 1, None));
    }
}
