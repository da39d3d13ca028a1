//! The variables that lead a program, and all its children, to the collector and the trace folder.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;

use rangemark_recorder::{Level, Settings};

use super::libraries::COLLECTOR;
use super::{Options, inherited_settings, log_level, rocm, shell, warn};

/// A change to the environment.
pub enum Variable {
    Set(&'static str, OsString),
    /// Puts an item at the front of a list with colons between its items.
    Prepend(&'static str, OsString),
    Unset(&'static str),
}
use Variable::{Prepend, Set, Unset};

impl Variable {
    pub(super) fn apply(&self, command: &mut Command) {
        match self {
            Set(name, value) => command.env(name, value),
            Prepend(name, item) => {
                let items: Vec<_> = [item.clone()].into_iter().chain(inherited(name)).collect();
                command.env(name, items.join(OsStr::new(":")))
            }
            Unset(name) => command.env_remove(name),
        };
    }

    /// The same change, for a POSIX shell.
    pub fn shell_line(&self) -> Vec<u8> {
        let export = |name, value, rest: String| {
            [format!("export {name}=").as_bytes(), &shell::quote(value), rest.as_bytes()].concat()
        };
        match self {
            Set(name, value) => export(name, value, "\n".into()),
            Prepend(name, item) => export(name, item, format!("\"${{{name}:+:${name}}}\"\n")),
            Unset(name) => format!("unset {name}\n").into(),
        }
    }
}

/// Everything that recording into `folder` needs.
pub fn variables(options: &Options, folder: &Path, libraries: &Path) -> Vec<Variable> {
    let collector = libraries.join(COLLECTOR);
    let mut variables = wrong_settings();
    variables.extend([
        Set("RANGEMARK", modes(options).into()),
        Set("RANGEMARK_OUTPUT", folder.into()),
        Prepend("LD_PRELOAD", collector.clone().into()),
        Prepend("LD_LIBRARY_PATH", libraries.into()),
        // AddressSanitizer otherwise refuses to start behind any preloaded library.
        Prepend("ASAN_OPTIONS", "verify_asan_link_order=0".into()),
    ]);
    variables.extend(tool("INTEL_LIBITTNOTIFY64", "ITT", &collector));
    variables.extend(tool("NVTX_INJECTION64_PATH", "NVTX", &collector));
    // The command says where the trace is, in place of every process.
    variables.extend((log_level() == Level::Info).then(|| Set("RANGEMARK_LOG", "warn".into())));
    variables.extend(options.filter.as_ref().map(|filter| Set("RANGEMARK_FILTER", filter.into())));
    variables.extend(options.keep_last.map(|size| Set("RANGEMARK_KEEP_LAST", size.to_string().into())));
    variables.extend(options.max_size.map(|size| Set("RANGEMARK_MAX_SIZE", size.to_string().into())));
    variables.extend(wants_level_zero(options).then(|| Set("ZE_ENABLE_TRACING_LAYER", "1".into())));
    let unset = options.default_variables.iter().filter(|(name, _)| env::var_os(name).is_none());
    variables.extend(unset.map(|&(name, value)| Set(name, value.into())));
    variables.extend(options.hip.then(|| rocm::variables(libraries)).into_iter().flatten());
    variables
}

fn inherited(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

fn wants_level_zero(options: &Options) -> bool {
    options.level_zero || inherited_settings().modes.level_zero
}

/// The user's `RANGEMARK` with ours added. `summary` goes, since there is one for all processes, and so does `off`.
fn modes(options: &Options) -> String {
    let user = inherited_settings().modes;
    let switches = [
        ("l0", wants_level_zero(options)),
        ("paused", options.paused || user.paused),
        ("perfetto", user.perfetto),
    ];
    let mut list = String::from("record");
    list.extend(switches.iter().filter(|(_, on)| *on).map(|(word, _)| format!(",{word}")));
    for (word, wanted) in [("itt", user.itt), ("roctx", user.roctx), ("nvtx", user.nvtx)] {
        list.extend(wanted.map(|wanted| format!(",{}{word}", if wanted { "" } else { "-" })));
    }
    list
}

/// Warns here about each variable with a wrong value, so that it can be unset before every process does.
fn wrong_settings() -> Vec<Variable> {
    let mut unset = Vec::new();
    Settings::DEFAULT.overlaid(rangemark_recorder::env, |wrong| {
        warn(&wrong);
        unset.extend(wrong.variable.to_str().map(Unset));
    });
    unset
}

/// Each of these interfaces has room for one tool, and the user's comes first.
fn tool(name: &'static str, interface: &str, collector: &Path) -> Option<Variable> {
    let Some(theirs) = inherited(name).filter(|path| !path.as_bytes().ends_with(COLLECTOR.as_bytes())) else {
        return Some(Set(name, collector.into()));
    };
    warn(format_args!(
        "{name} is already set to {}, which stays in place; unset it to record {interface} annotations",
        Path::new(&theirs).display()
    ));
    None
}
