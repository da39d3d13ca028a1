//! A launch on Windows.
//!
//! Each module uses only those before it: `collector`, `supervise`.

mod collector;
pub mod supervise;

use std::ffi::OsStr;
use std::io;
use std::path::PathBuf;
use std::process::Command;

pub use collector::{collector_variables, unpack_collector};

use crate::launch::variable::Variable;

/// `cmd` has rules of its own for quotes, which no quoting of an argument satisfies. So the line is in a variable.
pub fn add_shell_line(command: &mut Command, line: &OsStr) {
    command.args(["cmd", "/d", "/c", "%RANGEMARK_COMMAND_LINE%"]).env("RANGEMARK_COMMAND_LINE", line);
}

/// No program here changes its user after it has started.
pub enum GuestFile {}

impl GuestFile {
    pub fn is_wanted() -> bool {
        false
    }

    pub fn create(_path: PathBuf, _keep_last: Option<u64>) -> io::Result<(Self, Variable)> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn remove_if_unused(self) {}
}
