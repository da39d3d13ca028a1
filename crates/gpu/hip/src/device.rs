//! Kernels and copies. Each is opened on the thread that submits it, and closed on one of the runtime's.

use std::cell::Cell;
use std::collections::HashMap;
use std::ffi::{c_int, c_void};
use std::sync::Mutex;

use rangemark_recorder::{
    self as recorder, Arg, Count, Key, Kind, Name, Source, Time, Value, formatted_label, label,
};

use crate::abi::{self, ENTER, EXIT, Record, Sdk, sized};

thread_local! {
    /// One more than the stream of the HIP call that this thread is in, or 0.
    static STREAM: Cell<u64> = const { Cell::new(0) };
}

/// By the SDK's operation, from 1.
const COPIES: [(&str, &str); 4] = [
    ("MEMORY_COPY_HOST_TO_HOST", "H2H"),
    ("MEMORY_COPY_HOST_TO_DEVICE", "H2D"),
    ("MEMORY_COPY_DEVICE_TO_HOST", "D2H"),
    ("MEMORY_COPY_DEVICE_TO_DEVICE", "D2D"),
];

#[derive(Clone, Copy)]
struct Agent {
    handle: u64,
    number: u64,
    is_gpu: bool,
}

#[derive(Clone, Copy)]
struct Kernel {
    name: &'static Name,
    registers: [u32; 3],
}

#[derive(PartialEq, Eq, Hash)]
enum Id {
    Dispatch(u64),
    Copy(u64),
}

#[derive(Default)]
struct Tables {
    kernels: HashMap<u64, Kernel>,
    open: HashMap<Id, Key>,
}

pub(crate) struct Work {
    domain: &'static Name,
    agents: Vec<Agent>,
    tables: Mutex<Tables>,
}

/// # Safety
///
/// The record must be of the stream kind.
pub(crate) unsafe fn on_stream(record: &Record, carried: &mut u64) -> Option<()> {
    match (record.operation, record.phase) {
        (abi::STREAM_SET, ENTER) => {
            // SAFETY: passed on from the caller.
            let stream = unsafe { sized::<abi::Stream>(record.payload) };
            *carried = STREAM.replace(stream.map_or(0, |stream| stream.id.wrapping_add(1)));
        }
        (abi::STREAM_SET, EXIT) => STREAM.set(*carried),
        _ => {}
    }
    Some(())
}

fn number(key: &str, value: impl Into<u64>) -> Arg<'static> {
    Arg::new(label(key.as_bytes()), Value::Uint(value.into()))
}

/// The arguments of a kernel or a copy, on the stack.
struct Args {
    items: [Arg<'static>; Self::MAX],
    count: usize,
}

impl Args {
    /// A kernel has 13 of its own, a stream, a device and a queue.
    const MAX: usize = 16;

    fn new(first: [Arg<'static>; 4]) -> Self {
        let mut items = [first[0]; Self::MAX];
        items[..first.len()].copy_from_slice(&first);
        Self { items, count: first.len() }
    }

    fn push(&mut self, arg: Arg<'static>) {
        self.items[self.count] = arg;
        self.count += 1;
    }
}

impl Work {
    pub fn new(sdk: Sdk) -> Self {
        unsafe extern "C" fn collect(
            _: u32,
            found: *const *const c_void,
            count: usize,
            agents: *mut c_void,
        ) -> c_int {
            // SAFETY: `agents` is the vector below.
            let agents = unsafe { &mut *agents.cast::<Vec<Agent>>() };
            if agents.try_reserve(count).is_err() {
                crate::guarded(crate::warn_out_of_memory);
                return 0;
            }
            // SAFETY: the SDK passes `count` agents.
            let found =
                (0..count).filter_map(|index| unsafe { sized::<abi::Agent>(found.add(index).read()) });
            agents.extend(found.map(|agent| Agent {
                handle: agent.id,
                number: agent.logical_node_id.unsigned_abs().into(),
                is_gpu: agent.kind == abi::AGENT_GPU,
            }));
            0
        }
        let (mut agents, size) = (Vec::<Agent>::new(), size_of::<abi::Agent>());
        // SAFETY: `collect` takes its last argument for that vector.
        let status = unsafe {
            (sdk.query_available_agents)(abi::AGENT_VERSION_0, collect, size, (&raw mut agents).cast())
        };
        if status != 0 {
            crate::warn(format_args!(
                "agents are numbered by their handles: rocprofiler_query_available_agents failed with status {status}"
            ));
        }
        Self { domain: recorder::domain(Source::Hip, b"hip"), agents, tables: Mutex::default() }
    }

    fn agent(&self, handle: u64) -> Agent {
        let known = self.agents.iter().find(|agent| agent.handle == handle);
        known.copied().unwrap_or(Agent { handle, number: handle, is_gpu: true })
    }

    /// # Safety
    ///
    /// The record must be of the code object kind.
    pub unsafe fn on_code_object(&self, record: &Record) -> Option<()> {
        if record.operation != abi::KERNEL_SYMBOL_REGISTER {
            return None;
        }
        // SAFETY: passed on from the caller. The name lasts as long as the callback.
        let (symbol, name) = unsafe {
            let symbol = sized::<abi::KernelSymbol>(record.payload)?;
            (symbol, crate::text(symbol.name)?)
        };
        let kernels = &mut self.tables.lock().ok()?.kernels;
        if record.phase != ENTER {
            kernels.remove(&symbol.kernel_id);
        } else if kernels.try_reserve(1).is_err() {
            crate::warn_out_of_memory();
        } else {
            let name = recorder::name(self.domain, name.strip_suffix(b".kd").unwrap_or(name));
            kernels.insert(symbol.kernel_id, Kernel { name, registers: symbol.registers });
        }
        Some(())
    }

    /// # Safety
    ///
    /// The record must be of the dispatch kind.
    pub unsafe fn on_dispatch(&self, record: &Record) -> Option<()> {
        // SAFETY: passed on from the caller.
        let dispatch = unsafe { sized::<abi::Dispatch>(record.payload) }?;
        let id = Id::Dispatch(dispatch.dispatch_id);
        match (record.operation, record.phase) {
            (abi::DISPATCH_COMPLETE, _) => return self.close(&id, dispatch.start, dispatch.end),
            (abi::DISPATCH_ENQUEUE, ENTER) => {}
            _ => return None,
        }
        let kernel = self.tables.lock().ok()?.kernels.get(&dispatch.kernel_id).copied();
        let mut args = Args::new([
            number("kernel_id", dispatch.kernel_id),
            number("dispatch_id", dispatch.dispatch_id),
            number("group_segment_size", dispatch.group_segment_size),
            number("private_segment_size", dispatch.private_segment_size),
        ]);
        let triples = [
            (["workgroup_size_x", "workgroup_size_y", "workgroup_size_z"], Some(dispatch.workgroup_size)),
            (["grid_size_x", "grid_size_y", "grid_size_z"], Some(dispatch.grid_size)),
            (["sgpr_count", "vgpr_count", "accum_vgpr_count"], kernel.map(|kernel| kernel.registers)),
        ];
        for (keys, values) in triples {
            for (key, &value) in keys.iter().zip(values.iter().flatten()) {
                args.push(number(key, value));
            }
        }
        let name =
            kernel.map_or_else(|| recorder::name(self.domain, b"(unknown kernel)"), |kernel| kernel.name);
        let key = self.open(
            Kind::Kernel,
            name,
            self.agent(dispatch.agent),
            formatted_label(format_args!("queue {}", dispatch.queue)),
            args,
        )?;
        self.remember(id, key)
    }

    /// # Safety
    ///
    /// The record must be of the copy kind.
    pub unsafe fn on_copy(&self, record: &Record, carried: &mut u64) -> Option<()> {
        // SAFETY: passed on from the caller.
        let copy = unsafe { sized::<abi::MemoryCopy>(record.payload) }?;
        if record.phase != ENTER {
            return self.close(&Id::Copy(*carried), copy.start, copy.end);
        }
        *carried = 0;
        let &(name, direction) = COPIES.get((record.operation as usize).checked_sub(1)?)?;
        let (from, to) = (self.agent(copy.src_agent), self.agent(copy.dst_agent));
        let args = Args::new([
            Arg::new(label(b"direction"), Value::Name(label(direction.as_bytes()))),
            number("bytes", copy.bytes),
            number("src_agent", from.number),
            number("dst_agent", to.number),
        ]);
        let name = recorder::name(self.domain, name.as_bytes());
        let key = self.open(Kind::Copy, name, if to.is_gpu { to } else { from }, label(b"copies"), args)?;
        *carried = key.0.get();
        self.remember(Id::Copy(*carried), key)
    }

    fn open(
        &self,
        kind: Kind,
        name: &'static Name,
        agent: Agent,
        queue: &'static Name,
        mut args: Args,
    ) -> Option<Key> {
        if let Some(stream) = STREAM.get().checked_sub(1) {
            args.push(number("stream", stream));
        }
        args.push(Arg::device(formatted_label(format_args!("Agent {}", agent.number))));
        args.push(Arg::queue(queue));
        recorder::open(kind, name, None, &args.items[..args.count])
    }

    /// Keeps the key until the work ends, or else counts the work as lost.
    fn remember(&self, id: Id, key: Key) -> Option<()> {
        let open = &mut self.tables.lock().ok()?.open;
        if open.try_reserve(1).is_ok() {
            open.insert(id, key);
        } else {
            crate::warn_out_of_memory();
            lose(key);
        }
        Some(())
    }

    fn close(&self, id: &Id, start: u64, end: u64) -> Option<()> {
        let key = self.tables.lock().ok()?.open.remove(id)?;
        if start == 0 || end == 0 {
            lose(key);
        } else {
            recorder::close(key, &[Arg::start(Time::Boot(start)), Arg::end(Time::Boot(end))]);
        }
        Some(())
    }

    /// The SDK is shutting down, and will report no more.
    pub fn count_unfinished(&self) {
        if let Ok(mut tables) = self.tables.lock() {
            tables.open.drain().for_each(|(_, key)| lose(key));
        }
    }
}

fn lose(key: Key) {
    recorder::cancel(key);
    recorder::count(Count::LostDeviceTime);
}
