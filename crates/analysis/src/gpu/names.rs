//! What only a name can tell. No runtime says which kernels are a library's communication, and an import does not say
//! which calls wait.

use rangemark_trace::{NameId, Trace};

/// Stands for the range around something that has none.
pub(super) const NO_RANGE: &str = "(no range)";

/// How the kernels of NCCL, RCCL, MSCCL, NVSHMEM and oneCCL start.
const COMMUNICATION_PREFIXES: [&str; 5] = ["nccl", "rccl", "msccl", "nvshmem", "oneccl"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Meaning {
    Communication,
    Wait,
    Nothing,
}

/// By name.
pub(super) struct NameMeanings(Vec<Meaning>);

impl NameMeanings {
    pub fn new(trace: &Trace) -> Self {
        let mut meanings = Vec::new();
        for name in &trace.names {
            meanings.push(if name.source.is_gpu_runtime() { meaning(&name.text) } else { Meaning::Nothing });
        }
        Self(meanings)
    }

    pub fn is_communication(&self, kernel: NameId) -> bool {
        self.0[kernel.0 as usize] == Meaning::Communication
    }

    /// Whether a call returns only when the device has caught up.
    pub fn is_wait(&self, call: NameId) -> bool {
        self.0[call.0 as usize] == Meaning::Wait
    }
}

fn meaning(text: &str) -> Meaning {
    let function = text.strip_prefix("void ").unwrap_or(text);
    if COMMUNICATION_PREFIXES.iter().any(|prefix| function.starts_with(prefix)) {
        return Meaning::Communication;
    }
    let is_blocking_copy = text.contains("Memcpy") && !text.contains("Async") && !text.contains("Graph");
    if is_blocking_copy || text.contains("Synchronize") || text.contains("signal_wait") {
        return Meaning::Wait;
    }
    Meaning::Nothing
}
