//! Sampling and GPU tracing where there is neither. The flags that ask for them have been refused.

use std::path::Path;

use crate::launch::options::{GpuRuntimes, LaunchOptions, inherited_settings, warn};
use crate::launch::run_note::RunNote;
use crate::launch::variable::Variable;

pub fn choose_gpu_runtimes(_options: &LaunchOptions) -> GpuRuntimes {
    let modes = inherited_settings().modes;
    if modes.cuda || modes.level_zero {
        warn("no GPU work: it is traced only on Linux");
    }
    GpuRuntimes::default()
}

pub fn gpu_variables(_runtimes: GpuRuntimes, _collector: &Path) -> Vec<Variable> {
    Vec::new()
}

pub fn explain_no_cuda(_options: &LaunchOptions) {}

pub struct Sampling;

impl Sampling {
    pub fn prepare(_options: &LaunchOptions, _note: &RunNote) -> Option<Self> {
        None
    }

    pub fn start(self, _pid: u32) -> Option<Self> {
        None
    }

    pub fn finish(self) {}
}
