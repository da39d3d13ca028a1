//! A first reading of the trace, which numbers what rocprofv3 numbers.
//!
//! | number | given to |
//! | --- | --- |
//! | correlation id | each marker and call, from 1 with no gaps; device work has that of what launched it |
//! | kernel id | each distinct name and use of registers, from 1 |
//! | agent, queue | each device and queue: AMD's own number if it has one, or else one above all of those |
//!
//! None depends on which sink saw an event, so the same files always give the same numbers. A correlation id is
//! the rank of the event's id among those in use, which takes one bit for each possible id and no table of events.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::atomic::AtomicU64;

use rangemark_format::device::{DeviceCopy, Dim3, Launch};
use rangemark_format::{Memory, Vendor};
use rangemark_trace::chunks::ExportInput;
use rangemark_trace::{Device, Event, Findings, NameId, Process, Sink, Trace};

use super::agents::AgentInfo;
use super::rank_set::{RankSet, RankSetBuilder};
use super::tables::{CopyOperation, RocprofTable};

/// More nodes than any machine has.
const MAX_AGENTS: u64 = 4096;
const HOST_AGENT: u64 = 0;

/// What has a kernel id of its own. A count that is not known is 0.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct KernelKey {
    pub name: NameId,
    pub vector_registers: u64,
    pub accumulation_registers: u64,
    pub scalar_registers: u64,
}

impl KernelKey {
    fn new(name: NameId, launch: &Launch) -> Self {
        Self {
            name,
            vector_registers: launch.vector_registers.unwrap_or(0),
            accumulation_registers: launch.accumulation_registers.unwrap_or(0),
            scalar_registers: launch.scalar_registers.unwrap_or(0),
        }
    }
}

/// What the tables say of a kernel's launch. What is not known is 0.
pub struct DispatchColumns {
    pub agent: u64,
    pub queue: u64,
    pub stream: u64,
    pub kernel: KernelKey,
    pub kernel_id: u64,
    pub dispatch_id: u64,
    pub group_segment_bytes: u64,
    pub private_segment_bytes: u64,
    pub workgroup: Dim3,
    /// In work-items.
    pub grid: Dim3,
}

/// Likewise of a copy.
pub struct CopyColumns {
    pub operation: CopyOperation,
    pub stream: u64,
    pub source_agent: u64,
    pub destination_agent: u64,
    pub bytes: u64,
}

pub struct Survey<'a> {
    pub trace: &'a Trace,
    /// The names in the tables of markers and calls.
    pub host_names: BTreeSet<(RocprofTable, NameId)>,
    pub kernel_ids: BTreeMap<KernelKey, u64>,
    correlations: RankSet,
    device_numbers: BTreeMap<NameId, u64>,
    queue_numbers: BTreeMap<NameId, u64>,
    /// Those that copies name as their source or destination.
    copied_agents: BTreeSet<u64>,
    unfinished: u64,
}

impl<'a> Survey<'a> {
    pub fn new(input: ExportInput<'a>) -> io::Result<Self> {
        let trace = input.trace;
        let correlations = RankSetBuilder::new(trace.id_limit);
        let mut seen = Inventory::default();
        // The progress bar follows the second reading alone.
        ExportInput { progress: &AtomicU64::new(0), ..input }.read(
            || SurveySink {
                trace,
                correlations: &correlations,
                tables_of_name: vec![0; trace.names.len()],
                seen: Inventory::default(),
            },
            |sink| {
                seen.merge(sink.seen);
                Ok(())
            },
        )?;
        let last_agent = seen.copied_agents.last().copied().unwrap_or(HOST_AGENT);
        let agent_number = |label| match trace.device(label)? {
            Device { vendor: Vendor::Amd, index, .. } => *index,
            _ => None,
        };
        let queue_number = |label| trace.queue(label)?.number;
        Ok(Self {
            trace,
            host_names: seen.host_names,
            kernel_ids: seen.kernels.into_iter().zip(1..).collect(),
            correlations: correlations.finish(),
            device_numbers: assign_numbers(&seen.devices, agent_number, last_agent),
            queue_numbers: assign_numbers(&seen.queues, queue_number, 0),
            copied_agents: seen.copied_agents,
            unfinished: seen.unfinished,
        })
    }

    pub fn correlation(&self, table: RocprofTable, event: &Event<'_>) -> u64 {
        self.correlations.rank(correlated_event(table, event))
    }

    /// The correlation id of what encloses it, or 0.
    pub fn ancestor(&self, event: &Event<'_>) -> u64 {
        self.correlations.rank(event.parent)
    }

    pub fn dispatch(&self, event: &Event<'_>) -> DispatchColumns {
        let launch = launch_of(event);
        let kernel = KernelKey::new(event.name, &launch);
        let workgroup = launch.block.unwrap_or_default();
        let grid = match launch.grid_blocks {
            Some(blocks) => std::array::from_fn(|axis| blocks[axis].saturating_mul(workgroup[axis])),
            None => launch.grid_threads.unwrap_or_default(),
        };
        DispatchColumns {
            agent: number_of(&self.device_numbers, event.details.device),
            queue: number_of(&self.queue_numbers, event.details.queue),
            stream: event.details.stream.unwrap_or(0),
            kernel,
            kernel_id: self.kernel_ids.get(&kernel).copied().unwrap_or(0),
            dispatch_id: launch.dispatch_id.unwrap_or(event.id),
            group_segment_bytes: launch.shared_bytes.unwrap_or(0),
            private_segment_bytes: launch.private_bytes.unwrap_or(0),
            workgroup,
            grid,
        }
    }

    pub fn copy(&self, event: &Event<'_>) -> CopyColumns {
        let copy = copy_of(event);
        let operation = CopyOperation::of(&copy);
        let device = number_of(&self.device_numbers, event.details.device);
        let agent_with = |memory| if memory == Some(Memory::Host) { HOST_AGENT } else { device };
        CopyColumns {
            operation,
            stream: event.details.stream.unwrap_or(0),
            source_agent: copy.from_device.unwrap_or(agent_with(operation.source())),
            destination_agent: copy.to_device.unwrap_or(agent_with(operation.destination())),
            bytes: copy.bytes.unwrap_or(0),
        }
    }

    /// The agents of the first of these processes that was imported with them. Without any, each number up to
    /// the last in use gets a stand-in, since readers take an agent's number for its row.
    pub fn agents(&self, processes: &[Process]) -> Vec<AgentInfo> {
        for file in processes.iter().flat_map(|process| &process.files) {
            if let Some(agents) = AgentInfo::load(file) {
                return agents;
            }
        }
        let numbers = self.copied_agents.iter().chain(self.device_numbers.values());
        let last = numbers.copied().filter(|&number| number < MAX_AGENTS).max().unwrap_or(HOST_AGENT);
        let mut agents: Vec<_> = (0..=last).map(AgentInfo::stand_in_cpu).collect();
        for (&device, &number) in &self.device_numbers {
            // A copy within the host is the work of the host's agent.
            if number != HOST_AGENT && number <= last {
                agents[number as usize] = AgentInfo::stand_in_gpu(number, &self.trace.name(device).text);
            }
        }
        agents
    }

    pub fn add_notes(&self, findings: &mut Findings) {
        if self.unfinished > 0 {
            findings.notes.push(format!(
                "{} unfinished events are left out, since rocprofv3's tables cannot mark them",
                self.unfinished
            ));
        }
    }
}

/// The id of the event whose correlation id this one has.
fn correlated_event(table: RocprofTable, event: &Event<'_>) -> u64 {
    if table.is_device() && event.parent != 0 { event.parent } else { event.id }
}

/// A device or queue keeps its own number. Those that have none get new ones, above these and above `last_taken`.
fn assign_numbers(
    labels: &BTreeSet<NameId>,
    own_number: impl Fn(NameId) -> Option<u64>,
    last_taken: u64,
) -> BTreeMap<NameId, u64> {
    let mut last = labels.iter().filter_map(|&label| own_number(label)).fold(last_taken, u64::max);
    let mut numbers = BTreeMap::new();
    for &label in labels {
        if let Some(number) = own_number(label) {
            numbers.insert(label, number);
        } else {
            last = last.wrapping_add(1);
            numbers.insert(label, last);
        }
    }
    numbers
}

fn number_of(numbers: &BTreeMap<NameId, u64>, label: Option<NameId>) -> u64 {
    let Some(label) = label else { return 0 };
    numbers.get(&label).copied().unwrap_or(0)
}

fn launch_of(event: &Event<'_>) -> Launch {
    event.details.launch.as_deref().copied().unwrap_or_default()
}

fn copy_of(event: &Event<'_>) -> DeviceCopy {
    event.details.copy.as_deref().copied().unwrap_or_default()
}

/// What the events with a row have mentioned.
#[derive(Default)]
struct Inventory {
    host_names: BTreeSet<(RocprofTable, NameId)>,
    kernels: BTreeSet<KernelKey>,
    devices: BTreeSet<NameId>,
    queues: BTreeSet<NameId>,
    copied_agents: BTreeSet<u64>,
    unfinished: u64,
}

impl Inventory {
    fn merge(&mut self, other: Self) {
        self.host_names.extend(other.host_names);
        self.kernels.extend(other.kernels);
        self.devices.extend(other.devices);
        self.queues.extend(other.queues);
        self.copied_agents.extend(other.copied_agents);
        self.unfinished += other.unfinished;
    }
}

struct SurveySink<'a> {
    trace: &'a Trace,
    correlations: &'a RankSetBuilder,
    /// By name, a bit for each table in which it has been seen. This spares most events a search of the set.
    tables_of_name: Vec<u8>,
    seen: Inventory,
}

impl Sink for SurveySink<'_> {
    fn event(&mut self, event: &Event<'_>) {
        let seen = &mut self.seen;
        seen.unfinished += u64::from(event.unfinished);
        let Some(table) = RocprofTable::of(self.trace, event) else { return };
        self.correlations.insert(correlated_event(table, event));
        match table {
            RocprofTable::Kernel => {
                seen.kernels.insert(KernelKey::new(event.name, &launch_of(event)));
                seen.devices.extend(event.details.device);
                seen.queues.extend(event.details.queue);
            }
            RocprofTable::Copy => {
                let copy = copy_of(event);
                seen.copied_agents.extend(copy.from_device);
                seen.copied_agents.extend(copy.to_device);
                seen.devices.extend(event.details.device);
            }
            _ => {
                let tables = &mut self.tables_of_name[event.name.0 as usize];
                let bit = 1 << table as u8;
                if *tables & bit == 0 {
                    *tables |= bit;
                    seen.host_names.insert((table, event.name));
                }
            }
        }
    }
}
