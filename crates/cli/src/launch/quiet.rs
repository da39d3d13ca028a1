//! Recording a shell's command line for its trace alone.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};

use super::sys;

/// Of a command that fails, this many lines of stderr are shown.
const LAST_LINES: usize = 20;

/// Runs the line with the system's shell, and records it into the empty `folder`. It has no input, and its output is dropped. Any status
/// but 0 is an error.
pub fn record_quietly(line: &OsStr, folder: &Path) -> Result<()> {
    let log = folder.join("stderr");
    // A launch is for a process that does nothing else, so each has its own.
    let mut record = Command::new(std::env::current_exe()?);
    record.args(["record", "--quiet", "--output"]).arg(folder).arg("--");
    sys::add_shell_line(&mut record, line);
    let status = record
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(File::create(&log)?)
        .status()
        .context("cannot start rangemark record")?;
    if status.success() {
        return Ok(());
    }
    let said = String::from_utf8_lossy(&fs::read(&log)?).into_owned();
    let lines: Vec<_> = said.lines().collect();
    let last: String =
        lines[lines.len().saturating_sub(LAST_LINES)..].iter().map(|line| format!("\n  {line}")).collect();
    bail!("`{}` failed with {status}{last}", line.to_string_lossy())
}
