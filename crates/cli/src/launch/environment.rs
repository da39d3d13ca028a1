//! The variables that lead a program, and all its children, to the collector and the trace folder.

use std::env;
use std::path::Path;

use rangemark_recorder::{Level, Settings};

use super::options::{GpuRuntimes, LaunchOptions, inherited_settings, log_level, warn};
use super::sys;
use super::variable::Variable::{self, Set, Unset};

/// Everything that recording into `folder` needs.
pub fn variables(options: &LaunchOptions, folder: &Path, collector: Option<&Path>) -> Vec<Variable> {
    let runtimes = sys::choose_gpu_runtimes(options);
    let mut variables = unset_wrong_settings();
    variables
        .extend([Set("RANGEMARK", modes(options, runtimes).into()), Set("RANGEMARK_OUTPUT", folder.into())]);
    if let Some(collector) = collector {
        variables.extend(sys::collector_variables(collector));
        variables.extend(sys::gpu_variables(runtimes, collector));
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
    for &(name, value) in &options.default_variables {
        if env::var_os(name).is_none() {
            variables.push(Set(name, value.into()));
        }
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
