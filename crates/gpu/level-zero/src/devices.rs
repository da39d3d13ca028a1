//! Devices and queues: their labels in the trace, and the devices' clocks.

use std::ptr::null_mut;

use level_zero_sys::*;
use rangemark_recorder::device::{self, DeviceEntry, DeviceHandle, QueueEntry, QueueHandle, Vendor};

use crate::clock::{Clock, Submitted};
use crate::map::Map;
use crate::output::{self};

pub(crate) struct Device {
    pub label: DeviceHandle,
    clock: Option<Clock>,
    /// For each group of engines, whether it runs kernels.
    computes: Vec<bool>,
}

/// A command queue, or the queue inside an immediate list.
#[derive(Clone, Copy)]
pub(crate) struct Queue {
    /// Never reused.
    pub id: u64,
    /// Reused, so that a program that keeps making queues does not keep making tracks.
    number: usize,
    pub label: QueueHandle,
    /// A submission returns only when its work has ended.
    pub synchronous: bool,
}

#[derive(Clone, Default)]
pub(crate) struct DeviceNumber {
    text: String,
    index: u64,
    tile: Option<u64>,
}

#[derive(Default)]
pub(crate) struct Devices {
    /// `0` for a device and `0.1` for its second tile, in the order in which the program was told of them.
    numbers: Map<ze_device_handle_t, DeviceNumber>,
    roots: u64,
    devices: Map<ze_device_handle_t, Device>,
    queues_made: u64,
    queue_numbers_taken: Vec<bool>,
}

impl Devices {
    pub fn number(&mut self, device: ze_device_handle_t) -> &DeviceNumber {
        self.numbers.entry(device).or_insert_with(|| {
            self.roots += 1;
            DeviceNumber { text: (self.roots - 1).to_string(), index: self.roots - 1, tile: None }
        })
    }

    pub fn number_tiles(&mut self, device: ze_device_handle_t, tiles: &[ze_device_handle_t]) {
        let parent = self.number(device).to_owned();
        for (index, &tile) in tiles.iter().enumerate() {
            self.numbers.entry(tile).or_insert_with(|| DeviceNumber {
                text: format!("{}.{index}", parent.text),
                index: parent.index,
                tile: parent.tile.or(Some(index as u64)),
            });
        }
    }

    /// A device that the program is using. The driver is asked about no other.
    pub fn get(&mut self, ze: &Loader, handle: ze_device_handle_t) -> &mut Device {
        let unseen = !self.devices.contains_key(&handle);
        let number = if unseen { self.number(handle).to_owned() } else { DeviceNumber::default() };
        self.devices.entry(handle).or_insert_with(|| Device::ask(ze, handle, &number))
    }

    /// `engine` is the group's ordinal and the index within it.
    pub fn add_queue(&mut self, what: &str, engine: Option<(u32, u32)>, synchronous: bool) -> Queue {
        let taken = &mut self.queue_numbers_taken;
        let number = taken.iter().position(|taken| !taken).unwrap_or(taken.len());
        taken.resize(taken.len().max(number + 1), true);
        taken[number] = true;
        self.queues_made += 1;
        let label = match engine {
            Some((ordinal, index)) => {
                output::formatted_label(format_args!("{what} {number} (engine {ordinal}.{index})"))
            }
            None => output::formatted_label(format_args!("{what} {number}")),
        };
        let label = device::queue(&QueueEntry { label: label.text(), number: None });
        Queue { id: self.queues_made, number, label, synchronous }
    }

    pub fn remove_queue(&mut self, queue: Queue) {
        self.queue_numbers_taken[queue.number] = false;
    }
}

impl Device {
    fn ask(ze: &Loader, device: ze_device_handle_t, number: &DeviceNumber) -> Self {
        let stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2;
        let mut properties = ze_device_properties_t { stype, ..Default::default() };
        // SAFETY: the program is using the device, and `properties` is live.
        let result = unsafe { ze.zeDeviceGetProperties(device, &mut properties) };
        let clock = Clock::new(&properties);
        if output::check("zeDeviceGetProperties", result).is_some() && clock.is_none() {
            output::warn("a Level Zero device has no clock, so its work is counted as lost");
        }

        let (mut count, mut groups) = (0, Vec::new());
        // SAFETY: as above; the second call has room for `count` groups.
        unsafe {
            if ze.zeDeviceGetCommandQueueGroupProperties(device, &mut count, null_mut()) == ZE_RESULT_SUCCESS
            {
                groups.resize(count as usize, Default::default());
                ze.zeDeviceGetCommandQueueGroupProperties(device, &mut count, groups.as_mut_ptr());
            }
        }
        let computes =
            groups.iter().map(|group| group.flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE != 0);

        let product: Vec<u8> =
            properties.name.iter().map(|c| c.to_ne_bytes()[0]).take_while(|&byte| byte != 0).collect();
        let mut label = format!("device {}", number.text).into_bytes();
        if !product.is_empty() {
            label.extend(b": ");
            label.extend(&product);
        }
        let entry = DeviceEntry {
            label: &label,
            vendor: Vendor::Intel,
            product: &product,
            uuid: Some(properties.uuid),
            index: Some(number.index),
            tile: number.tile,
        };
        Self { label: device::device(&entry), clock, computes: computes.collect() }
    }

    pub fn computes(&self, ordinal: u32) -> bool {
        self.computes.get(ordinal as usize) == Some(&true)
    }

    pub fn now(&mut self, ze: &Loader, handle: ze_device_handle_t) -> Option<Submitted> {
        self.clock.as_mut()?.now(ze, handle)
    }
}
