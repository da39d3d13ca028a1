//! Which GPU runtimes to trace.

use std::path::Path;

use rangemark_cuda::Driver;
use rangemark_recorder::text::Lossy;

use super::rocm;
use crate::launch::options::{GpuRuntimes, LaunchOptions, inherited_settings, warn};
use crate::launch::variable::Variable;

/// Those that are asked for by name, and with `--gpu` those that this machine has.
pub fn choose_gpu_runtimes(options: &LaunchOptions) -> GpuRuntimes {
    let mut chosen = GpuRuntimes {
        cuda: names_cuda(options),
        hip: options.hip,
        level_zero: options.level_zero || inherited_settings().modes.level_zero,
    };
    if chosen.cuda {
        // It stays chosen: the program may be a launcher, whose ranks run on other machines.
        if let Err(why) = Driver::load() {
            warn(format_args!("CUDA is not traced on this machine: {}", Lossy(why.as_bytes())));
        }
    }
    if options.gpu {
        chosen.cuda |= Driver::load().is_ok();
        chosen.hip |= rocm::find_sdk().is_some();
        chosen.level_zero |= level_zero_sys::Loader::open().is_ok();
        if !(chosen.cuda || chosen.hip || chosen.level_zero) {
            warn(
                "no GPU is traced: there is no NVIDIA driver, ROCm 7 or Level Zero loader; `rangemark doctor` says more",
            );
        }
    }
    chosen
}

/// What leads those runtimes to their tracers.
pub fn gpu_variables(runtimes: GpuRuntimes, collector: &Path) -> Vec<Variable> {
    let mut variables = Vec::new();
    if runtimes.cuda {
        variables.extend(Variable::hook(("CUDA_INJECTION64_PATH", "CUDA"), collector));
    }
    if runtimes.level_zero {
        variables.push(Variable::Set("ZE_ENABLE_TRACING_LAYER", "1".into()));
    }
    if runtimes.hip {
        variables.extend(rocm::variables(collector));
    }
    variables
}

fn names_cuda(options: &LaunchOptions) -> bool {
    options.cuda
        || options.cuda_graphs.is_some()
        || options.cuda_calls.is_some()
        || inherited_settings().modes.cuda
}

/// For a run that was to trace CUDA and has none of it: says so if that is because the driver has no GPU. Asking takes
/// up to a second, so it is left until then.
pub fn explain_no_cuda(options: &LaunchOptions) {
    if !names_cuda(options) {
        return;
    }
    let Ok(driver) = Driver::load() else { return };
    if let Err(why) = driver.initialise() {
        warn(format_args!("CUDA was not traced: {}", Lossy(why.as_bytes())));
    }
}
