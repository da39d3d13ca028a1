//! An event in rocprofv3's JSON, as the export writes it and the import reads it.
//!
//! The fields are in rocprofv3's order. Its releases differ, so many may be missing.

use rangemark_format::device::Dim3;
use serde::{Deserialize, Serialize};

#[derive(Default, Deserialize, Serialize)]
pub struct BufferRecord {
    /// That of the C struct in rocprofiler-sdk.
    #[serde(skip_deserializing)]
    pub size: u64,
    /// An index into `strings.buffer_records`.
    pub kind: usize,
    /// An index into the operations of that kind.
    #[serde(default)]
    pub operation: usize,
    pub correlation_id: CorrelationId,
    pub start_timestamp: u64,
    pub end_timestamp: u64,
    #[serde(default)]
    pub thread_id: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stream_id: Option<SdkHandle>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dispatch_info: Option<DispatchInfo>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub src_agent_id: Option<SdkHandle>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dst_agent_id: Option<SdkHandle>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u64>,
}

#[derive(Default, Deserialize, Serialize)]
pub struct CorrelationId {
    pub internal: u64,
    #[serde(skip_deserializing)]
    pub external: u64,
    /// The `internal` id of what encloses the event, or 0.
    #[serde(skip_deserializing)]
    pub ancestor: u64,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct SdkHandle {
    pub handle: u64,
}

impl SdkHandle {
    /// What the export gives an agent. A handle of 0 means none.
    pub fn of_agent(logical_id: u64) -> Self {
        Self { handle: logical_id.wrapping_add(1) }
    }
}

#[derive(Deserialize, Serialize)]
pub struct DispatchInfo {
    #[serde(skip_deserializing)]
    pub size: u64,
    pub agent_id: SdkHandle,
    pub queue_id: SdkHandle,
    pub kernel_id: u64,
    pub dispatch_id: Option<u64>,
    pub private_segment_size: Option<u64>,
    pub group_segment_size: Option<u64>,
    pub workgroup_size: Axes,
    pub grid_size: Axes,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct Axes {
    pub x: Option<u64>,
    pub y: Option<u64>,
    pub z: Option<u64>,
}

impl Axes {
    pub fn new([x, y, z]: Dim3) -> Self {
        Self { x: Some(x), y: Some(y), z: Some(z) }
    }

    /// An axis that is missing beside one that is there is 0.
    pub fn sizes(self) -> Option<Dim3> {
        match [self.x, self.y, self.z] {
            [None, None, None] => None,
            sizes => Some(sizes.map(|size| size.unwrap_or(0))),
        }
    }
}
