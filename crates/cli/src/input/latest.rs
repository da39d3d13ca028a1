//! The trace that is meant when none is named.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Result, bail};
use rangemark_format::EXTENSION;
use rangemark_recorder::folder::DEFAULT_ROOT;
use rangemark_trace::runs::{ENDED, RUNNING};

use crate::launch::folder::temporary_root;
use crate::messages::say;
use crate::system::{folder_entries, has_extension};

/// The paths, or if there are none, the default folder that was written to last.
pub fn or_latest(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    if !paths.is_empty() {
        return Ok(paths.into());
    }
    for root in [Some(DEFAULT_ROOT.into()), temporary_root()].iter().flatten() {
        let traces = folder_entries(root).filter_map(|folder| Some((last_written(&folder)?, folder)));
        if let Some((_, folder)) = traces.max() {
            say(format_args!("reading {}", folder.display()));
            return Ok(vec![folder]);
        }
    }
    bail!("no trace under {DEFAULT_ROOT}/; name one, or make one with `rangemark record -- PROGRAM`")
}

/// When a run last wrote to the folder. The folder's own time would change with every export into it.
fn last_written(folder: &Path) -> Option<SystemTime> {
    let mut latest = None;
    for file in folder_entries(folder) {
        if has_extension(&file, &[EXTENSION, ENDED, RUNNING]) {
            latest = latest.max(file.metadata().and_then(|found| found.modified()).ok());
        }
    }
    latest
}
