//! What the reader of each format makes of a row.
//!
//! Names are bytes, since rocprofv3 writes them as they come. A tid or correlation id that the file does not give is 0.

use rangemark_format::device::{DeviceCopy, Launch};
use rangemark_trace::Kind;

use crate::rocprof::tables::CopyOperation;

/// As the file has them: the end may be before the start.
#[derive(Clone, Copy)]
pub struct RowTimes {
    pub start_ns: u64,
    pub end_ns: u64,
}

/// A marker or an API call.
pub struct HostEvent<'a> {
    /// As rocprofv3 names it.
    pub domain: &'a [u8],
    pub name: &'a [u8],
    /// The kind of a marker, if the file says.
    pub marker_kind: Option<Kind>,
    pub pid: u32,
    pub tid: u32,
    pub correlation: u64,
    pub times: RowTimes,
}

/// A kernel or a copy.
pub struct DeviceEvent<'a> {
    pub name: &'a [u8],
    pub tid: u32,
    pub correlation: u64,
    pub times: RowTimes,
    pub stream: Option<u64>,
    pub operation: DeviceOperation,
}

/// Agents are given by their logical ids.
pub enum DeviceOperation {
    Kernel { agent: Option<u64>, queue: Option<u64>, launch: Launch },
    Copy(DeviceCopy),
}

impl DeviceOperation {
    /// A copy's direction is in its name.
    pub fn copy(name: &[u8], bytes: Option<u64>, from_device: Option<u64>, to_device: Option<u64>) -> Self {
        let operation = CopyOperation::from_name(name);
        Self::Copy(DeviceCopy {
            from: operation.source(),
            to: operation.destination(),
            bytes,
            from_device,
            to_device,
        })
    }

    pub fn kind(&self) -> Kind {
        match self {
            Self::Kernel { .. } => Kind::Kernel,
            Self::Copy(_) => Kind::Copy,
        }
    }
}

/// Whether rows of this domain are roctx's.
pub fn is_marker(domain: &[u8]) -> bool {
    domain.get(..6).is_some_and(|start| start.eq_ignore_ascii_case(b"MARKER"))
}

/// What a roctx function makes, if it takes a text.
pub fn marker_kind(function: &[u8]) -> Option<Kind> {
    match function {
        b"roctxMarkA" => Some(Kind::Mark),
        b"roctxThreadRangeA" | b"roctxRangePushA" | b"roctxRangePop" => Some(Kind::Range),
        b"roctxProcessRangeA" | b"roctxRangeStartA" | b"roctxRangeStop" => Some(Kind::Task),
        _ => None,
    }
}
