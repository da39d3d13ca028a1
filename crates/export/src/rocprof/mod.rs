//! The tables of AMD's rocprofv3, as CSV files or as its JSON.
//!
//! They have no place for a counter or for a range that never ended, so those are left out.

pub mod csv;
pub mod json;

pub(crate) mod agents;
mod kernel_name;
mod marker_text;
mod stats;
mod survey;

pub use kernel_name::bare_kernel_name;
use rangemark_trace::timeline::{ROCPROF_CATEGORIES, rocprof_category};
use rangemark_trace::{Event, Kind, Name, Source, Trace, Value};

/// In the order of [`ROCPROF_CATEGORIES`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Table {
    Marker,
    Hip,
    Hsa,
    Kernel,
    Copy,
    LevelZero,
}

impl Table {
    const ALL: [Self; 6] = [Self::Marker, Self::Hip, Self::Hsa, Self::Kernel, Self::Copy, Self::LevelZero];

    fn of(trace: &Trace, event: &Event<'_>) -> Option<Self> {
        let has_row = event.kind != Kind::Counter && !event.unfinished;
        has_row.then(|| Self::ALL[rocprof_category(event.kind, trace.name(event.name).source)])
    }

    /// Its name in the JSON. In capitals, it is its domain in the statistics.
    fn key(self) -> &'static str {
        ROCPROF_CATEGORIES[self as usize]
    }

    /// What its files' names start with.
    fn stem(self) -> &'static str {
        if self == Self::Kernel { "kernel" } else { self.key() }
    }

    fn is_device(self) -> bool {
        matches!(self, Self::Kernel | Self::Copy)
    }
}

const MARKER_DOMAIN: &str = "MARKER_CORE_RANGE_API";
const CONTROL_DOMAIN: &str = "MARKER_CONTROL_API";
const CONTROL_CALLS: [&str; 2] = ["roctxProfilerPause", "roctxProfilerResume"];

/// By operation, the names of copies, and their directions as a trace has them.
pub(crate) const COPIES: [(&str, &str); 5] = [
    ("MEMORY_COPY_NONE", ""),
    ("MEMORY_COPY_HOST_TO_HOST", "H2H"),
    ("MEMORY_COPY_HOST_TO_DEVICE", "H2D"),
    ("MEMORY_COPY_DEVICE_TO_HOST", "D2H"),
    ("MEMORY_COPY_DEVICE_TO_DEVICE", "D2D"),
];

/// The domain under which rocprofv3 lists a HIP or HSA call.
pub fn call_domain(name: &Name) -> String {
    let starts = |prefix: &str| name.text.starts_with(prefix);
    let known = match name.domain.as_str() {
        "hip" if starts("__hip") => "HIP_COMPILER",
        "hip" => "HIP_RUNTIME",
        "hsa" if starts("hsa_amd_") => "HSA_AMD_EXT",
        "hsa" if starts("hsa_ext_program_") => "HSA_FINALIZE_EXT",
        "hsa" if starts("hsa_ext_") => "HSA_IMAGE_EXT",
        "hsa" => "HSA_CORE",
        other => other,
    };
    format!("{}_API", known.to_ascii_uppercase().replace('-', "_"))
}

fn domain(table: Table, name: &Name) -> String {
    match table {
        Table::Marker if name.source == Source::Roctx && CONTROL_CALLS.contains(&name.text.as_str()) => {
            CONTROL_DOMAIN.into()
        }
        Table::Marker => MARKER_DOMAIN.into(),
        Table::Kernel | Table::Copy => table.key().to_ascii_uppercase(),
        _ => call_domain(name),
    }
}

/// What the tables say of device work, from its arguments. What is not known is 0.
#[derive(Default)]
struct Work {
    stream: u64,
    dispatch: Option<u64>,
    group_segment: u64,
    private_segment: u64,
    /// Vector, accumulation and scalar registers.
    registers: [u64; 3],
    workgroup: [u64; 3],
    /// In work-items.
    grid: [u64; 3],
    bytes: u64,
    /// An index into [`COPIES`].
    direction: usize,
    /// The source and the destination.
    agents: [Option<u64>; 2],
}

impl Work {
    fn of(trace: &Trace, event: &Event<'_>) -> Self {
        let (mut work, mut groups) = (Self::default(), [0u64; 3]);
        for (key, value) in &event.details.args {
            let (key, number) = (trace.name(*key).text.as_str(), value.as_u64().unwrap_or(0));
            let axis = ["_x", "_y", "_z"]
                .iter()
                .zip(0..)
                .find_map(|(end, axis)| Some((key.strip_suffix(end)?, axis)));
            match (axis.unwrap_or((key, 0)), value) {
                (("direction", _), Value::Text(letters)) => work.direction = direction(letters),
                (("stream", _), _) => work.stream = number,
                (("dispatch_id", _), _) => work.dispatch = Some(number),
                (("group_segment_size", _), _) => work.group_segment = number,
                (("private_segment_size", _), _) => work.private_segment = number,
                (("vgpr_count", _), _) => work.registers[0] = number,
                (("accum_vgpr_count", _), _) => work.registers[1] = number,
                (("sgpr_count", _), _) => work.registers[2] = number,
                (("workgroup_size" | "group_size", axis), _) => work.workgroup[axis] = number,
                (("grid_size", axis), _) => work.grid[axis] = number,
                (("group_count", axis), _) => groups[axis] = number,
                (("bytes", _), _) => work.bytes = number,
                (("src_agent", _), _) => work.agents[0] = Some(number),
                (("dst_agent", _), _) => work.agents[1] = Some(number),
                _ => {}
            }
        }
        if groups != [0; 3] {
            work.grid = [0, 1, 2].map(|axis| groups[axis].saturating_mul(work.workgroup[axis]));
        }
        work
    }

    /// A copy's source and destination, where `device` did it. The host is agent 0.
    fn ends(&self, device: u64) -> [u64; 2] {
        let is_host = |end: usize| COPIES[self.direction].1.as_bytes().get(2 * end) == Some(&b'H');
        [0, 1].map(|end| self.agents[end].unwrap_or(if is_host(end) { 0 } else { device }))
    }
}

/// Level Zero's shared memory counts as the device's, and a fill as a copy within its memory.
fn direction(letters: &str) -> usize {
    let on_device = |letter: Option<char>| letter.map(|letter| usize::from(matches!(letter, 'D' | 'S')));
    let ends = on_device(letters.chars().next()).zip(on_device(letters.chars().next_back()));
    ends.map_or(0, |(from, to)| 1 + 2 * from + to)
}
