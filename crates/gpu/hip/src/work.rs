//! Kernels and copies.
//!
//! The SDK reports each twice: on the thread that submits it, and with its times on a thread of the runtime's. The first
//! report writes the submission at once, and keeps its key in a table until the second. Each key leaves that table
//! exactly once, completed or counted as lost.

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::Mutex;

use rangemark_recorder::device::{self, DeviceCopy, DeviceWork, Launch, Memory, Placement, QueueEntry};
use rangemark_recorder::text::Text;
use rangemark_recorder::{self as recorder, Key, Name, Source, Time};

use crate::abi::{self, CallbackRecord, CopyData, DispatchData, ENTER, EXIT, KernelSymbol, StreamData};
use crate::agents::{Agent, Agents};
use crate::guard::warn_out_of_memory;

thread_local! {
    /// One more than the stream of the HIP call that this thread is in, or 0. It is one word so that it fits in a
    /// call's data.
    static STREAM: Cell<u64> = const { Cell::new(0) };
}

/// Follows the stream of the HIP call that this thread is in. `call_data` keeps that of the call around it.
pub(crate) fn on_stream(record: &CallbackRecord, stream: Option<&StreamData>, call_data: &mut u64) {
    match (record.operation, record.phase, stream) {
        (abi::STREAM_SET, ENTER, Some(stream)) => *call_data = STREAM.replace(stream.id.wrapping_add(1)),
        (abi::STREAM_SET, ENTER, None) => *call_data = STREAM.replace(0),
        (abi::STREAM_SET, EXIT, _) => STREAM.set(*call_data),
        _ => {}
    }
}

/// What the SDK tells of a kernel when its code is loaded.
#[derive(Clone, Copy)]
struct LoadedKernel {
    name: &'static Name,
    scalar_registers: u32,
    vector_registers: u32,
    accumulation_registers: u32,
}

/// What the two reports of one piece of work have in common.
#[derive(PartialEq, Eq, Hash)]
enum WorkId {
    /// The SDK's id of a dispatch.
    Dispatch(u64),
    /// A copy has no id, so its key travels in the call's data.
    Copy(u64),
}

#[derive(Default)]
struct WorkTables {
    kernels: HashMap<u64, LoadedKernel>,
    submitted: HashMap<WorkId, Key>,
}

pub(crate) struct WorkTracer {
    domain: &'static Name,
    agents: Agents,
    tables: Mutex<WorkTables>,
}

impl WorkTracer {
    pub fn new(agents: Agents) -> Self {
        Self { domain: recorder::domain(Source::Hip, b"hip"), agents, tables: Mutex::default() }
    }

    /// A kernel's code has been loaded, or is about to be unloaded.
    pub fn on_kernel_symbol(&self, record: &CallbackRecord, symbol: &KernelSymbol, name: &[u8]) {
        let Ok(mut tables) = self.tables.lock() else { return };
        if record.phase != ENTER {
            tables.kernels.remove(&symbol.kernel_id);
        } else if tables.kernels.try_reserve(1).is_err() {
            warn_out_of_memory();
        } else {
            let kernel = LoadedKernel {
                name: recorder::name(self.domain, name.strip_suffix(b".kd").unwrap_or(name)),
                scalar_registers: symbol.sgpr_count,
                vector_registers: symbol.vgpr_count,
                accumulation_registers: symbol.accum_vgpr_count,
            };
            tables.kernels.insert(symbol.kernel_id, kernel);
        }
    }

    pub fn on_dispatch(&self, record: &CallbackRecord, dispatch: &DispatchData) {
        match (record.operation, record.phase) {
            (abi::DISPATCH_ENQUEUE, ENTER) => self.submit_kernel(dispatch),
            (abi::DISPATCH_COMPLETE, _) => {
                self.complete(&WorkId::Dispatch(dispatch.dispatch_id), dispatch.start, dispatch.end)
            }
            _ => {}
        }
    }

    pub fn on_copy(&self, record: &CallbackRecord, copy: &CopyData, call_data: &mut u64) {
        if record.phase != ENTER {
            return self.complete(&WorkId::Copy(*call_data), copy.start, copy.end);
        }
        *call_data = 0;
        if let Some(key) = self.submit_copy(record.operation, copy) {
            *call_data = key.0.get();
            self.remember(WorkId::Copy(*call_data), key);
        }
    }

    /// The SDK is shutting down, and will report no more.
    pub fn lose_unfinished(&self) {
        let Ok(mut tables) = self.tables.lock() else { return };
        for (_, key) in tables.submitted.drain() {
            device::lose(key);
        }
    }

    fn submit_kernel(&self, dispatch: &DispatchData) {
        let mut launch = Launch {
            kernel_id: Some(dispatch.kernel_id),
            dispatch_id: Some(dispatch.dispatch_id),
            shared_bytes: Some(dispatch.group_segment_size.into()),
            private_bytes: Some(dispatch.private_segment_size.into()),
            block: Some(dispatch.workgroup_size.map(u64::from)),
            grid_threads: Some(dispatch.grid_size.map(u64::from)),
            ..Launch::default()
        };
        let name = match self.kernel(dispatch.kernel_id) {
            Some(kernel) => {
                launch.scalar_registers = Some(kernel.scalar_registers.into());
                launch.vector_registers = Some(kernel.vector_registers.into());
                launch.accumulation_registers = Some(kernel.accumulation_registers.into());
                kernel.name
            }
            None => recorder::name(self.domain, b"(unknown kernel)"),
        };
        let mut label = Text::<32>::new();
        label.print(format_args!("queue {}", dispatch.queue));
        let queue = QueueEntry { label: label.as_bytes(), number: Some(dispatch.queue) };
        let placement = placement(self.agents.get(dispatch.agent), &queue);
        if let Some(key) = device::submit(name, &DeviceWork::Kernel(launch), placement) {
            self.remember(WorkId::Dispatch(dispatch.dispatch_id), key);
        }
    }

    fn kernel(&self, id: u64) -> Option<LoadedKernel> {
        self.tables.lock().ok()?.kernels.get(&id).copied()
    }

    /// `None` if the copy is not being recorded.
    fn submit_copy(&self, operation: u32, copy: &CopyData) -> Option<Key> {
        let (name, from, to) = match operation {
            abi::COPY_HOST_TO_HOST => ("MEMORY_COPY_HOST_TO_HOST", Memory::Host, Memory::Host),
            abi::COPY_HOST_TO_DEVICE => ("MEMORY_COPY_HOST_TO_DEVICE", Memory::Host, Memory::Device),
            abi::COPY_DEVICE_TO_HOST => ("MEMORY_COPY_DEVICE_TO_HOST", Memory::Device, Memory::Host),
            abi::COPY_DEVICE_TO_DEVICE => ("MEMORY_COPY_DEVICE_TO_DEVICE", Memory::Device, Memory::Device),
            _ => return None,
        };
        let source = self.agents.get(copy.src_agent);
        let destination = self.agents.get(copy.dst_agent);
        let work = DeviceWork::Copy(DeviceCopy {
            from: Some(from),
            to: Some(to),
            bytes: Some(copy.bytes),
            from_device: Some(source.index),
            to_device: Some(destination.index),
        });
        let agent = if destination.is_gpu { destination } else { source };
        let placement = placement(agent, &QueueEntry { label: b"copies", number: None });
        device::submit(recorder::name(self.domain, name.as_bytes()), &work, placement)
    }

    /// Keeps the key until the work ends, or else counts the work as lost.
    fn remember(&self, id: WorkId, key: Key) {
        let Ok(mut tables) = self.tables.lock() else { return };
        if tables.submitted.try_reserve(1).is_ok() {
            tables.submitted.insert(id, key);
        } else {
            warn_out_of_memory();
            device::lose(key);
        }
    }

    fn complete(&self, id: &WorkId, start_ns: u64, end_ns: u64) {
        let Ok(mut tables) = self.tables.lock() else { return };
        let Some(key) = tables.submitted.remove(id) else { return };
        drop(tables);
        if start_ns == 0 || end_ns == 0 {
            device::lose(key);
        } else {
            device::complete(key, Time::Boot(start_ns), Time::Boot(end_ns), Placement::default());
        }
    }
}

/// Where the work that this thread is submitting will run.
fn placement(agent: Agent, queue: &QueueEntry<'_>) -> Placement {
    Placement {
        device: Some(agent.device),
        queue: Some(device::queue(queue)),
        stream: STREAM.get().checked_sub(1),
    }
}
