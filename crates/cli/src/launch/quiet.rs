//! Recording a shell's command line for its trace alone.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};

/// Of a command that fails, this many lines of stderr are shown.
const LAST_LINES: usize = 20;

/// Runs the line with `sh`, and records it into the empty `folder`. It has no input, and its output is dropped. Any status
/// but 0 is an error.
pub fn record_quietly(line: &OsStr, folder: &Path) -> Result<()> {
    let log = folder.join("stderr");
    // A launch is for a process that does nothing else, so each has its own.
    let status = Command::new(std::env::current_exe()?)
        .args(["record", "--quiet", "--output"])
        .arg(folder)
        .args(["--", "sh", "-c"])
        .arg(line)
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
