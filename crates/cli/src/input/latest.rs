//! The trace that is meant when none is named.

use std::path::PathBuf;

use anyhow::{Context, Result};
use rangemark_recorder::folder::DEFAULT_ROOT;

use crate::launch::folder::{files, temporary_root};
use crate::say;

/// The paths, or if there are none, the default folder that was written to last.
pub fn or_latest(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    if !paths.is_empty() {
        return Ok(paths.into());
    }
    // A folder's own time would change with every export into it.
    let written = |folder: PathBuf| {
        let is_ours = |file: &PathBuf| {
            let ours =
                [rangemark_format::EXTENSION, rangemark_trace::runs::ENDED, rangemark_trace::runs::RUNNING];
            file.extension().is_some_and(|extension| ours.iter().any(|ours| extension == *ours))
        };
        let newest =
            files(&folder).filter(is_ours).filter_map(|file| file.metadata().ok()?.modified().ok()).max();
        Some((newest?, folder))
    };
    let roots = [PathBuf::from(DEFAULT_ROOT)].into_iter().chain(temporary_root());
    let (_, folder) =
        roots.filter_map(|root| files(&root).filter_map(written).max()).next().with_context(|| {
            format!(
                "no trace under {DEFAULT_ROOT}/; name one, or make one with `rangemark record -- PROGRAM`"
            )
        })?;
    say(format_args!("reading {}", folder.display()));
    Ok(vec![folder])
}
