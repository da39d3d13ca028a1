//! The variables behind `--cuda-graphs` and `--cuda-calls`.

use std::ffi::CStr;

use rangemark_recorder::text::{Lossy, prefix};
use rangemark_recorder::{env, log};

use crate::abi::kind;

#[derive(Clone, Copy)]
pub(crate) struct Options {
    /// Time each launch of a graph as one kernel.
    pub has_whole_graphs: bool,
    /// Record every call to the driver and the runtime.
    pub has_all_calls: bool,
}

impl Options {
    pub fn from_env() -> Self {
        Self {
            has_whole_graphs: is_second(c"RANGEMARK_CUDA_GRAPHS", ["kernels", "whole"]),
            has_all_calls: is_second(c"RANGEMARK_CUDA_CALLS", ["work", "all"]),
        }
    }

    /// The kinds of activity record to ask for.
    pub fn kinds(self) -> &'static [u32] {
        const ALL: &[u32] = &[kind::GRAPH, kind::KERNEL, kind::COPY, kind::PEER_COPY, kind::FILL];
        if self.has_whole_graphs { ALL } else { &ALL[1..] }
    }
}

/// Whether the variable holds the second word. The first is its default.
fn is_second(variable: &CStr, [first, second]: [&str; 2]) -> bool {
    let value = env(variable).unwrap_or_default().trim_ascii();
    let is_second = value.eq_ignore_ascii_case(second.as_bytes());
    if !is_second && !value.is_empty() && !value.eq_ignore_ascii_case(first.as_bytes()) {
        let (variable, value) = (Lossy(variable.to_bytes()), Lossy(prefix(value, 80)));
        log::warn(format_args!("{variable}: ignoring \"{value}\"; it takes {first} or {second}"));
    }
    is_second
}
