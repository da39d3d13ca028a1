//! macOS has no collector. A Rust program records by itself.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::launch::variable::Variable;

pub fn unpack_collector() -> Result<Option<PathBuf>> {
    Ok(None)
}

pub fn collector_variables(_collector: &Path) -> Vec<Variable> {
    Vec::new()
}
