//! A change to the environment, for a program that is started here or for the user's shell.

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use super::libraries::COLLECTOR;
use super::options::warn;
use super::shell;

/// A variable that names the tool for an interface, and what comes through that.
pub(super) type Hook = (&'static str, &'static str);
pub(super) const ITT_HOOK: Hook = ("INTEL_LIBITTNOTIFY64", "ITT annotations");
pub(super) const NVTX_HOOK: Hook = ("NVTX_INJECTION64_PATH", "NVTX annotations");

pub enum Variable {
    Set(&'static str, OsString),
    /// Puts an item at the front of a list with colons between its items.
    Prepend(&'static str, OsString),
    Unset(&'static str),
}

impl Variable {
    /// Each interface has room for one tool, and the user's comes first.
    pub(super) fn hook((name, interface): Hook, collector: &Path) -> Option<Self> {
        match inherited(name) {
            Some(theirs) if !theirs.as_encoded_bytes().ends_with(COLLECTOR.as_bytes()) => {
                let theirs = Path::new(&theirs).display();
                warn(format_args!(
                    "{name} is already set to {theirs}, which stays in place; unset it to record {interface}"
                ));
                None
            }
            _ => Some(Self::Set(name, collector.into())),
        }
    }

    pub(super) fn apply(&self, command: &mut Command) {
        match self {
            Self::Set(name, value) => command.env(name, value),
            Self::Prepend(name, item) => {
                let mut list = item.clone();
                if let Some(rest) = inherited(name) {
                    list.push(":");
                    list.push(rest);
                }
                command.env(name, list)
            }
            Self::Unset(name) => command.env_remove(name),
        };
    }

    /// The same change, for a POSIX shell.
    pub fn shell_line(&self) -> Vec<u8> {
        let export = |name, value, rest: &str| {
            [format!("export {name}=").as_bytes(), &shell::quote(value), rest.as_bytes(), b"\n"].concat()
        };
        match self {
            Self::Set(name, value) => export(name, value, ""),
            Self::Prepend(name, item) => export(name, item, &format!("\"${{{name}:+:${name}}}\"")),
            Self::Unset(name) => format!("unset {name}\n").into(),
        }
    }
}

/// The value of one of this process's variables, unless it is empty.
pub(super) fn inherited(name: &str) -> Option<OsString> {
    let value = env::var_os(name)?;
    if value.is_empty() { None } else { Some(value) }
}
