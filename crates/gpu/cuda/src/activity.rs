//! From CUPTI's activity records to the recorder's typed work. Copies and fills have the names that `torch.profiler`
//! gives them.

use rangemark_recorder::bytes::c_text;
use rangemark_recorder::device::{DeviceCopy, DeviceWork, Launch, Memory, Part};
use rangemark_recorder::text::Text;
use rangemark_recorder::{self as recorder, Name};

use crate::abi::{CopyRecord, GraphRecord, KernelRecord, PeerCopyRecord, TransferRecord, kind};
use crate::devices::placement;
use crate::kernels;

/// By `CUpti_ActivityMemcpyKind`.
const DIRECTIONS: [&str; 11] =
    ["Unknown", "HtoD", "DtoH", "HtoA", "AtoH", "AtoA", "AtoD", "DtoA", "DtoD", "HtoH", "PtoP"];

/// By `CUpti_ActivityMemoryKind`.
const MEMORIES: [(&str, Option<Memory>); 8] = [
    ("Unknown", None),
    ("Pageable", Some(Memory::Unregistered)),
    ("Pinned", Some(Memory::Host)),
    ("Device", Some(Memory::Device)),
    ("Array", Some(Memory::Device)),
    ("Managed", Some(Memory::Shared)),
    ("Device Static", Some(Memory::Device)),
    ("Managed Static", Some(Memory::Shared)),
];

pub(crate) struct Activity {
    pub correlation: u32,
    pub part: Part,
}

/// Where a record has its start and end, if it is of a kind that the tracer asks for.
pub(crate) fn times_offset(kind: u32) -> Option<usize> {
    match kind {
        kind::KERNEL => Some(std::mem::offset_of!(KernelRecord, start)),
        kind::COPY | kind::PEER_COPY | kind::FILL => Some(std::mem::offset_of!(TransferRecord, start)),
        kind::GRAPH => Some(std::mem::offset_of!(GraphRecord, start)),
        _ => None,
    }
}

/// `None` for a kind that another tool has turned on.
///
/// # Safety
///
/// It must be a record that CUPTI has filled in.
pub(crate) unsafe fn read(record: *const u32, domain: &'static Name) -> Option<Activity> {
    // SAFETY: a record starts with its kind.
    match unsafe { record.read() } {
        kind::KERNEL => {
            // SAFETY: a record of this kind starts with these fields.
            let kernel = unsafe { record.cast::<KernelRecord>().read_unaligned() };
            // SAFETY: a kernel's name is null, or lasts as long as its records.
            let name = unsafe { c_text(kernel.name) };
            Some(of_kernel(&kernel, kernels::name(name, domain)))
        }
        // SAFETY: a record of this kind starts with these fields.
        kind::GRAPH => Some(of_graph(&unsafe { record.cast::<GraphRecord>().read_unaligned() }, domain)),
        kind::PEER_COPY => {
            // SAFETY: a record of this kind starts with these fields.
            let transfer = unsafe { record.cast::<TransferRecord>().read_unaligned() };
            // SAFETY: and goes on with these.
            let peers = unsafe { record.cast::<PeerCopyRecord>().read_unaligned() };
            Some(Activity {
                correlation: peers.correlation,
                part: copy_part(&transfer, Some(&peers), domain),
            })
        }
        kind @ (kind::COPY | kind::FILL) => {
            // SAFETY: a record of these kinds starts with these fields.
            let transfer = unsafe { record.cast::<TransferRecord>().read_unaligned() };
            // SAFETY: and goes on with these.
            let rest = unsafe { record.cast::<CopyRecord>().read_unaligned() };
            let part = match kind {
                kind::COPY => copy_part(&transfer, None, domain),
                _ => fill_part(&transfer, rest.filled_memory, domain),
            };
            Some(Activity { correlation: rest.correlation, part })
        }
        _ => None,
    }
}

fn of_kernel(kernel: &KernelRecord, name: &'static Name) -> Activity {
    let launch = Launch {
        shared_bytes: Some(u64::from(kernel.static_shared_bytes) + u64::from(kernel.dynamic_shared_bytes)),
        block: Some(kernel.block.map(u64::from)),
        grid_blocks: Some(kernel.grid.map(u64::from)),
        vector_registers: Some(kernel.registers.into()),
        ..Launch::default()
    };
    let placement = placement(Some(kernel.device), Some(kernel.stream));
    let part =
        Part { name, work: DeviceWork::Kernel(launch), placement, start: kernel.start, end: kernel.end };
    Activity { correlation: kernel.correlation, part }
}

fn of_graph(graph: &GraphRecord, domain: &'static Name) -> Activity {
    let name = formatted_name(domain, format_args!("graph {}", graph.graph));
    let placement = placement(Some(graph.device), Some(graph.stream));
    let work = DeviceWork::Kernel(Launch::default());
    Activity {
        correlation: graph.correlation,
        part: Part { name, work, placement, start: graph.start, end: graph.end },
    }
}

fn copy_part(transfer: &TransferRecord, peers: Option<&PeerCopyRecord>, domain: &'static Name) -> Part {
    let direction = DIRECTIONS.get(usize::from(transfer.direction)).unwrap_or(&DIRECTIONS[0]);
    let (from_word, from) = memory(transfer.from_memory.into());
    let (to_word, to) = memory(transfer.to_memory.into());
    let copy = DeviceCopy {
        from,
        to,
        bytes: Some(transfer.bytes),
        from_device: peers.map(|peers| peers.from_device.into()),
        to_device: peers.map(|peers| peers.to_device.into()),
    };
    transfer_part(
        transfer,
        copy,
        formatted_name(domain, format_args!("Memcpy {direction} ({from_word} -> {to_word})")),
    )
}

fn fill_part(transfer: &TransferRecord, filled_memory: u16, domain: &'static Name) -> Part {
    let (word, to) = memory(filled_memory.into());
    let fill = DeviceCopy { to, bytes: Some(transfer.bytes), ..DeviceCopy::default() };
    transfer_part(transfer, fill, formatted_name(domain, format_args!("Memset ({word})")))
}

fn transfer_part(transfer: &TransferRecord, copy: DeviceCopy, name: &'static Name) -> Part {
    let placement = placement(Some(transfer.device), Some(transfer.stream));
    Part { name, work: DeviceWork::Copy(copy), placement, start: transfer.start, end: transfer.end }
}

fn memory(number: usize) -> (&'static str, Option<Memory>) {
    *MEMORIES.get(number).unwrap_or(&MEMORIES[0])
}

fn formatted_name(domain: &'static Name, text: std::fmt::Arguments<'_>) -> &'static Name {
    let mut name = Text::<64>::new();
    name.print(text);
    recorder::name(domain, name.as_bytes())
}
