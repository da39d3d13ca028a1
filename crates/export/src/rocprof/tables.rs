//! rocprofv3's tables, and its words for domains and copies.

use rangemark_format::Memory;
use rangemark_format::device::DeviceCopy;
use rangemark_trace::timeline::{ROCPROF_CATEGORIES, rocprof_category};
use rangemark_trace::{Event, Kind, Name, Source, Trace};

pub const MARKER_DOMAIN: &str = "MARKER_CORE_RANGE_API";
pub const CONTROL_DOMAIN: &str = "MARKER_CONTROL_API";
pub const CONTROL_CALLS: [&str; 2] = ["roctxProfilerPause", "roctxProfilerResume"];

/// In the order of [`ROCPROF_CATEGORIES`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum RocprofTable {
    Marker,
    Hip,
    Hsa,
    Kernel,
    Copy,
    LevelZero,
}

impl RocprofTable {
    pub const ALL: [Self; 6] =
        [Self::Marker, Self::Hip, Self::Hsa, Self::Kernel, Self::Copy, Self::LevelZero];

    /// `None` for an event that gets no row.
    pub fn of(trace: &Trace, event: &Event<'_>) -> Option<Self> {
        if event.kind == Kind::Counter || event.unfinished {
            return None;
        }
        Some(Self::ALL[rocprof_category(event.kind, trace.name(event.name).source)])
    }

    /// Its name in the JSON. In capitals, it is its domain in the statistics.
    pub fn key(self) -> &'static str {
        ROCPROF_CATEGORIES[self as usize]
    }

    pub fn is_device(self) -> bool {
        matches!(self, Self::Kernel | Self::Copy)
    }

    /// The domain of its rows with this name.
    pub fn domain(self, name: &Name) -> String {
        match self {
            Self::Marker if name.source == Source::Roctx && CONTROL_CALLS.contains(&name.text.as_str()) => {
                CONTROL_DOMAIN.into()
            }
            Self::Marker => MARKER_DOMAIN.into(),
            Self::Kernel | Self::Copy => self.key().to_ascii_uppercase(),
            Self::Hip | Self::Hsa | Self::LevelZero => call_domain(name),
        }
    }
}

/// The domain under which rocprofv3 lists a HIP or HSA call.
pub fn call_domain(name: &Name) -> String {
    let starts = |prefix: &str| name.text.starts_with(prefix);
    let stem = match name.domain.as_str() {
        "hip" if starts("__hip") => "HIP_COMPILER",
        "hip" => "HIP_RUNTIME",
        "hsa" if starts("hsa_amd_") => "HSA_AMD_EXT",
        "hsa" if starts("hsa_ext_program_") => "HSA_FINALIZE_EXT",
        "hsa" if starts("hsa_ext_") => "HSA_IMAGE_EXT",
        "hsa" => "HSA_CORE",
        other => other,
    };
    format!("{}_API", stem.to_ascii_uppercase().replace('-', "_"))
}

/// With the numbers that rocprofv3 gives them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CopyOperation {
    None,
    HostToHost,
    HostToDevice,
    DeviceToHost,
    DeviceToDevice,
}

impl CopyOperation {
    pub const ALL: [Self; 5] =
        [Self::None, Self::HostToHost, Self::HostToDevice, Self::DeviceToHost, Self::DeviceToDevice];

    /// Level Zero's shared memory counts as the device's, and a fill as a copy within its memory.
    pub fn of(copy: &DeviceCopy) -> Self {
        let Some(to) = copy.to else { return Self::None };
        let is_on_device = |memory| matches!(memory, Memory::Device | Memory::Shared);
        match (is_on_device(copy.from.unwrap_or(to)), is_on_device(to)) {
            (false, false) => Self::HostToHost,
            (false, true) => Self::HostToDevice,
            (true, false) => Self::DeviceToHost,
            (true, true) => Self::DeviceToDevice,
        }
    }

    /// Some releases leave out the `MEMORY_COPY_` in front.
    pub fn from_name(name: &[u8]) -> Self {
        let is_named =
            |operation: &Self| name.ends_with(&operation.name().as_bytes()["MEMORY_COPY_".len()..]);
        Self::ALL.into_iter().find(is_named).unwrap_or(Self::None)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::None => "MEMORY_COPY_NONE",
            Self::HostToHost => "MEMORY_COPY_HOST_TO_HOST",
            Self::HostToDevice => "MEMORY_COPY_HOST_TO_DEVICE",
            Self::DeviceToHost => "MEMORY_COPY_DEVICE_TO_HOST",
            Self::DeviceToDevice => "MEMORY_COPY_DEVICE_TO_DEVICE",
        }
    }

    pub fn source(self) -> Option<Memory> {
        match self {
            Self::None => None,
            Self::HostToHost | Self::HostToDevice => Some(Memory::Host),
            Self::DeviceToHost | Self::DeviceToDevice => Some(Memory::Device),
        }
    }

    pub fn destination(self) -> Option<Memory> {
        match self {
            Self::None => None,
            Self::HostToHost | Self::DeviceToHost => Some(Memory::Host),
            Self::HostToDevice | Self::DeviceToDevice => Some(Memory::Device),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_operation_is_known_by_its_name_and_by_its_memories() {
        for operation in CopyOperation::ALL {
            let copy =
                DeviceCopy { from: operation.source(), to: operation.destination(), ..Default::default() };
            assert_eq!(CopyOperation::of(&copy), operation);
            assert_eq!(CopyOperation::from_name(operation.name().as_bytes()), operation);
        }
        assert_eq!(CopyOperation::from_name(b"HOST_TO_DEVICE"), CopyOperation::HostToDevice);
        let fill = DeviceCopy { to: Some(Memory::Shared), ..Default::default() };
        assert_eq!(CopyOperation::of(&fill), CopyOperation::DeviceToDevice);
    }
}
