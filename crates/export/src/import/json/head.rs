//! A process in rocprofv3's JSON, without its records. Releases differ, so most members may be missing.
//!
//! Texts from the traced program are bytes, since rocprofv3 writes them as they come.

use serde::Deserialize;
use serde_bytes::ByteBuf;

use super::marker_texts::MarkerTexts;
use crate::rocprof::agents::AgentInfo;

#[derive(Deserialize)]
pub struct ProcessHead {
    pub metadata: ProcessMetadata,
    #[serde(default)]
    pub agents: Vec<AgentInfo>,
    /// Missing from the file that `--output-config` writes.
    pub strings: Option<ProcessStrings>,
    #[serde(default)]
    pub kernel_symbols: Vec<SymbolInfo>,
}

#[derive(Deserialize)]
pub struct ProcessMetadata {
    pub pid: u32,
    #[serde(default)]
    pub node: NodeInfo,
    #[serde(default)]
    pub command: Vec<ByteBuf>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct NodeInfo {
    pub hostname: String,
}

#[derive(Default, Deserialize)]
pub struct ProcessStrings {
    pub buffer_records: Vec<KindNames>,
    #[serde(default)]
    pub marker_api: MarkerTexts,
}

#[derive(Deserialize)]
pub struct KindNames {
    pub kind: String,
    #[serde(default)]
    pub operations: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SymbolInfo {
    pub kernel_id: u64,
    pub kernel_name: ByteBuf,
    pub formatted_kernel_name: ByteBuf,
    pub sgpr_count: Option<u64>,
    pub arch_vgpr_count: Option<u64>,
    pub accum_vgpr_count: Option<u64>,
}

impl SymbolInfo {
    pub fn name(&self) -> &[u8] {
        if self.formatted_kernel_name.is_empty() { &self.kernel_name } else { &self.formatted_kernel_name }
    }
}
