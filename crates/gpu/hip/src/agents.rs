//! HSA's agents, which are the GPUs and the host's processors, as devices of the trace.

use std::ffi::c_void;

use rangemark_recorder::bytes::c_text;
use rangemark_recorder::device::{self, DeviceEntry, DeviceHandle, Vendor};
use rangemark_recorder::text::Text;
use rangemark_recorder::warn;

use crate::abi::{self, AgentData, AgentDataWithUuid};
use crate::guard::{guarded, warn_out_of_memory};
use crate::sdk::Sdk;

#[derive(Clone, Copy)]
pub(crate) struct Agent {
    /// How the SDK's records refer to it.
    id: u64,
    /// Its logical node id, by which rocprofv3 knows it.
    pub index: u64,
    pub is_gpu: bool,
    pub device: DeviceHandle,
}

impl Agent {
    /// # Safety
    ///
    /// `address` must be null, or that of a `rocprofiler_agent_v0_t`.
    unsafe fn read(address: *const c_void) -> Option<Self> {
        // SAFETY: `AgentData` is the start of that structure.
        let agent = unsafe { abi::sized::<AgentData>(address) }?;
        // SAFETY: `AgentDataWithUuid` is a longer start of that structure.
        let uuid = unsafe { abi::sized::<AgentDataWithUuid>(address) }.map(|agent| agent.uuid);
        // SAFETY: an agent's names are null, or C strings that live as long as the SDK.
        let product = unsafe { c_text(agent.product_name) }.unwrap_or_default();
        let index = agent.logical_node_id.unsigned_abs().into();
        let is_gpu = agent.kind == abi::AGENT_GPU;
        Some(Self { id: agent.id, index, is_gpu, device: define_device(index, product, uuid) })
    }
}

fn define_device(index: u64, product: &[u8], uuid: Option<[u8; 16]>) -> DeviceHandle {
    let mut label = Text::<32>::new();
    label.print(format_args!("Agent {index}"));
    device::device(&DeviceEntry {
        label: label.as_bytes(),
        vendor: Vendor::Amd,
        product,
        uuid,
        index: Some(index),
        tile: None,
    })
}

pub(crate) struct Agents(Vec<Agent>);

impl Agents {
    pub fn query(sdk: &Sdk) -> Self {
        let mut agents = Vec::new();
        let mut add = |address| {
            // SAFETY: `for_each_agent` passes the address of an agent.
            let Some(agent) = (unsafe { Agent::read(address) }) else { return };
            match agents.try_reserve(1) {
                Ok(()) => agents.push(agent),
                Err(_) => warn_out_of_memory(),
            }
        };
        if let Err(error) = sdk.for_each_agent(&mut |address| guarded(|| add(address))) {
            warn(format_args!("agents are numbered by their handles: {error}"));
        }
        Self(agents)
    }

    /// An agent that the SDK did not list is taken for a GPU, and numbered by its id.
    pub fn get(&self, id: u64) -> Agent {
        match self.0.iter().find(|agent| agent.id == id) {
            Some(agent) => *agent,
            None => Agent { id, index: id, is_gpu: true, device: define_device(id, b"", None) },
        }
    }
}
