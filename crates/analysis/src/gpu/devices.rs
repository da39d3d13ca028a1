//! Which work ran on the same GPU.
//!
//! Processes that share a GPU may each have their own number for it, and each rank may call its own GPU 0. So a device
//! is known by its host and UUID, and by its label only if it has no UUID.

use std::collections::BTreeSet;

use rangemark_trace::{NameId, Trace};
use rustc_hash::FxHashMap;

#[derive(PartialEq, Eq, Hash)]
enum Identity {
    Uuid { uuid: [u8; 16], tile: Option<u64> },
    Label(Option<NameId>),
}

pub(super) struct UsedDevice<'a> {
    pub label: &'a str,
    pub host: &'a str,
    /// Those that ran work on it.
    pub ranks: BTreeSet<u32>,
}

#[derive(Default)]
pub(super) struct DeviceTable<'a> {
    pub devices: Vec<UsedDevice<'a>>,
    indices: FxHashMap<(&'a str, Identity), u32>,
}

impl<'a> DeviceTable<'a> {
    /// The index of the device that a process knows by this label.
    pub fn add(&mut self, trace: &'a Trace, process: usize, label: Option<NameId>) -> u32 {
        let process = &trace.processes[process];
        let identity = match label.and_then(|label| trace.device(label)) {
            Some(&rangemark_trace::Device { uuid: Some(uuid), tile, .. }) => Identity::Uuid { uuid, tile },
            _ => Identity::Label(label),
        };
        let label = label.map_or("device", |label| &trace.name(label).text);
        let index = *self.indices.entry((&process.host, identity)).or_insert(self.devices.len() as u32);
        if index as usize == self.devices.len() {
            self.devices.push(UsedDevice { label, host: &process.host, ranks: BTreeSet::new() });
        }
        let device = &mut self.devices[index as usize];
        // Processes are read in no set order, and the result must not depend on that.
        device.label = device.label.min(label);
        device.ranks.extend(process.rank);
        index
    }
}
