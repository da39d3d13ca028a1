//! The variables that lead a program, and all its children, to the collector and the trace folder.

use std::env;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rangemark_recorder::{Level, Settings};

use super::libraries::COLLECTOR;
use super::options::{LaunchOptions, inherited_settings, log_level, warn};
use super::rocm;
use super::runtimes::GpuRuntimes;
use super::variable::Variable::{self, Prepend, Set, Unset};
use super::variable::inherited;

/// Everything that recording into `folder` needs.
pub fn variables(options: &LaunchOptions, folder: &Path, libraries: &Path) -> Vec<Variable> {
    let collector = libraries.join(COLLECTOR);
    let runtimes = GpuRuntimes::choose(options);
    let mut variables = unset_wrong_settings();
    variables.extend([
        Set("RANGEMARK", modes(options, runtimes).into()),
        Set("RANGEMARK_OUTPUT", folder.into()),
        Prepend("LD_PRELOAD", collector.clone().into()),
        Prepend("LD_LIBRARY_PATH", libraries.into()),
        // AddressSanitizer otherwise refuses to start behind any preloaded library.
        Prepend("ASAN_OPTIONS", "verify_asan_link_order=0".into()),
    ]);
    let mut hooks =
        vec![("INTEL_LIBITTNOTIFY64", "ITT annotations"), ("NVTX_INJECTION64_PATH", "NVTX annotations")];
    if runtimes.cuda {
        hooks.push(("CUDA_INJECTION64_PATH", "CUDA"));
    }
    for (name, interface) in hooks {
        // Each of these interfaces has room for one tool, and the user's comes first.
        match inherited(name) {
            Some(theirs) if !theirs.as_bytes().ends_with(COLLECTOR.as_bytes()) => warn(format_args!(
                "{name} is already set to {}, which stays in place; unset it to record {interface}",
                Path::new(&theirs).display()
            )),
            _ => variables.push(Set(name, collector.clone().into())),
        }
    }
    if log_level() == Level::Info {
        // The command says where the trace is, in place of every process.
        variables.push(Set("RANGEMARK_LOG", "warn".into()));
    }
    if let Some(filter) = &options.filter {
        variables.push(Set("RANGEMARK_FILTER", filter.into()));
    }
    if let Some(size) = options.keep_last {
        variables.push(Set("RANGEMARK_KEEP_LAST", size.to_string().into()));
    }
    if !options.snapshot.is_empty() {
        variables.push(Set("RANGEMARK_SNAPSHOT", options.snapshot.join(",").into()));
    }
    if let Some(size) = options.max_size {
        variables.push(Set("RANGEMARK_MAX_SIZE", size.to_string().into()));
    }
    for (name, choice) in
        [("RANGEMARK_CUDA_GRAPHS", &options.cuda_graphs), ("RANGEMARK_CUDA_CALLS", &options.cuda_calls)]
    {
        if let Some(choice) = choice {
            variables.push(Set(name, choice.into()));
        }
    }
    if runtimes.level_zero {
        variables.push(Set("ZE_ENABLE_TRACING_LAYER", "1".into()));
    }
    for &(name, value) in &options.default_variables {
        if env::var_os(name).is_none() {
            variables.push(Set(name, value.into()));
        }
    }
    if runtimes.hip {
        variables.extend(rocm::variables(libraries));
    }
    variables
}

/// The user's `RANGEMARK` with ours added. `summary` goes, since there is one for all processes, and so does `off`.
fn modes(options: &LaunchOptions, runtimes: GpuRuntimes) -> String {
    let user = inherited_settings().modes;
    let mut list = String::from("record");
    if runtimes.level_zero {
        list += ",l0";
    }
    if runtimes.cuda {
        list += ",cuda";
    }
    if options.paused || user.paused {
        list += ",paused";
    }
    if user.perfetto {
        list += ",perfetto";
    }
    for (word, is_wanted) in [("itt", user.itt), ("roctx", user.roctx), ("nvtx", user.nvtx)] {
        match is_wanted {
            Some(true) => list += &format!(",{word}"),
            Some(false) => list += &format!(",-{word}"),
            None => {}
        }
    }
    list
}

/// Warns here about each variable with a wrong value, and unsets it so that every process does not warn again.
fn unset_wrong_settings() -> Vec<Variable> {
    let mut unset = Vec::new();
    Settings::DEFAULT.overlaid(rangemark_recorder::env, |wrong| {
        warn(&wrong);
        if let Ok(name) = wrong.variable.to_str() {
            unset.push(Unset(name));
        }
    });
    unset
}
