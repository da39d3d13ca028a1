//! Kernels that ran for less time than the call that launched them took. They gain from being fused, or put in a graph.
//!
//! A kernel and its call may come in either order, so each waits here for the other. Only a call that launched nothing
//! else counts.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rangemark_trace::{Event, Kind, NameId, ThreadId, Trace};
use rustc_hash::FxHashMap;
use serde::Serialize;

#[derive(Default, Serialize)]
pub(super) struct ShortKernel {
    pub name: String,
    /// How many of its launches were short, and their time on the device and in the call.
    pub launches: u64,
    pub kernel_ns: u64,
    pub launch_ns: u64,
}

#[derive(Clone, Copy)]
struct TimedWork {
    id: u64,
    device: u32,
    name: NameId,
    is_lone_kernel: bool,
    ns: u64,
}

#[derive(Default)]
pub(super) struct ShortKernels {
    /// How long each call took whose work has not come yet, by the id of that work.
    waiting_calls: FxHashMap<u64, u64>,
    /// Each thread's last work that found no call waiting. A call that is still going on can have launched no other.
    waiting_work: FxHashMap<ThreadId, TimedWork>,
    /// By device and name.
    found: FxHashMap<(u32, NameId), ShortKernel>,
}

impl ShortKernels {
    pub fn add_call(&mut self, call: &Event<'_>) {
        let [id] = call.details.launched[..] else { return };
        match self.waiting_work.get(&call.thread) {
            Some(&work) if work.id == id => self.compare(work, call.duration_ns()),
            _ => drop(self.waiting_calls.insert(id, call.duration_ns())),
        }
    }

    pub fn add_work(&mut self, device: u32, event: &Event<'_>) {
        let is_lone_kernel = event.kind == Kind::Kernel && event.details.parts.is_none();
        let work =
            TimedWork { id: event.id, device, name: event.name, is_lone_kernel, ns: event.duration_ns() };
        match self.waiting_calls.remove(&work.id) {
            Some(call_ns) => self.compare(work, call_ns),
            None => drop(self.waiting_work.insert(event.thread, work)),
        }
    }

    fn compare(&mut self, work: TimedWork, launch_ns: u64) {
        if work.is_lone_kernel && work.ns < launch_ns {
            let short = ShortKernel { name: String::new(), launches: 1, kernel_ns: work.ns, launch_ns };
            self.found.entry((work.device, work.name)).or_default().add(&short);
        }
    }

    /// For each device the rows of all cores, those whose launches took longest first.
    pub fn rows(parts: &[Self], devices: usize, trace: &Trace) -> Vec<Vec<ShortKernel>> {
        let mut by_text = BTreeMap::<_, ShortKernel>::new();
        for (&(device, name), part) in parts.iter().flat_map(|part| &part.found) {
            by_text.entry((device, &trace.name(name).text)).or_default().add(part);
        }
        let mut by_device: Vec<Vec<_>> = (0..devices).map(|_| Vec::new()).collect();
        for ((device, name), totals) in by_text {
            by_device[device as usize].push(ShortKernel { name: name.clone(), ..totals });
        }
        for rows in &mut by_device {
            rows.sort_by_key(|row| Reverse(row.launch_ns));
        }
        by_device
    }
}

impl ShortKernel {
    fn add(&mut self, other: &Self) {
        self.launches += other.launches;
        self.kernel_ns = self.kernel_ns.saturating_add(other.kernel_ns);
        self.launch_ns = self.launch_ns.saturating_add(other.launch_ns);
    }
}
