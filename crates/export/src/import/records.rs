//! The parts of rocprofv3's JSON that are read. Releases differ, so most may be missing.

use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, Visitor};

use super::messages::Messages;
use crate::rocprof::agents::Agent;

/// A string that need not be UTF-8, since rocprofv3 writes names as they come.
#[derive(Default)]
pub struct Bytes(pub Vec<u8>);

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_bytes(Self::default())
    }
}

impl Visitor<'_> for Bytes {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self, E> {
        Ok(Self(bytes.into()))
    }
}

/// A process without its records.
#[derive(Deserialize)]
pub struct Head {
    pub metadata: Metadata,
    #[serde(default)]
    pub agents: Vec<Agent>,
    /// Missing from the file that `--output-config` writes.
    pub strings: Option<Strings>,
    #[serde(default)]
    pub kernel_symbols: Vec<Symbol>,
}

#[derive(Deserialize)]
pub struct Metadata {
    pub pid: u32,
    #[serde(default)]
    pub node: Node,
    #[serde(default)]
    pub command: Vec<Bytes>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Node {
    pub hostname: String,
}

#[derive(Default, Deserialize)]
pub struct Strings {
    pub buffer_records: Vec<RecordKind>,
    #[serde(default)]
    pub marker_api: Messages,
}

#[derive(Deserialize)]
pub struct RecordKind {
    pub kind: String,
    #[serde(default)]
    pub operations: Vec<String>,
}

#[derive(Deserialize)]
pub struct Message {
    pub key: u64,
    pub value: Bytes,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Symbol {
    pub kernel_id: u64,
    pub kernel_name: Bytes,
    pub formatted_kernel_name: Bytes,
    pub sgpr_count: Option<u64>,
    pub arch_vgpr_count: Option<u64>,
    pub accum_vgpr_count: Option<u64>,
}

#[derive(Deserialize)]
pub struct Record {
    pub kind: usize,
    #[serde(default)]
    pub operation: usize,
    pub correlation_id: Correlation,
    pub start_timestamp: u64,
    pub end_timestamp: u64,
    #[serde(default)]
    pub thread_id: u32,
    pub stream_id: Option<Handle>,
    pub dispatch_info: Option<Dispatch>,
    pub src_agent_id: Option<Handle>,
    pub dst_agent_id: Option<Handle>,
    pub bytes: Option<u64>,
}

#[derive(Deserialize)]
pub struct Correlation {
    pub internal: u64,
}

#[derive(Clone, Copy, Deserialize)]
pub struct Handle {
    pub handle: u64,
}

#[derive(Deserialize)]
pub struct Dispatch {
    pub agent_id: Handle,
    pub queue_id: Handle,
    pub kernel_id: u64,
    pub dispatch_id: Option<u64>,
    pub private_segment_size: Option<u64>,
    pub group_segment_size: Option<u64>,
    pub workgroup_size: Size,
    pub grid_size: Size,
}

#[derive(Deserialize)]
pub struct Size {
    pub x: Option<u64>,
    pub y: Option<u64>,
    pub z: Option<u64>,
}
