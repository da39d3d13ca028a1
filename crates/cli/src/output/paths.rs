//! The names that results get.

use std::path::{Path, PathBuf};

use crate::sys;

/// What to do if the file is already there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Existing {
    Replace,
    /// Leave it, take the first free name with `_v2`, `_v3` and so on, and say so.
    Keep,
}

/// Version 1 is the path itself. Later ones have `_v2`, `_v3` and so on before its extension.
pub(super) fn versioned(path: &Path, version: u64) -> PathBuf {
    if version == 1 {
        return path.into();
    }
    let mut name = path.file_stem().unwrap_or_default().to_owned();
    name.push(format!("_v{version}"));
    if let Some(extension) = path.extension() {
        name.push(".");
        name.push(extension);
    }
    path.with_file_name(name)
}

/// `DIR/out` and `name` make `DIR/out_name`.
pub fn prefixed(prefix: &Path, name: &str) -> PathBuf {
    let mut path = prefix.as_os_str().to_owned();
    path.push(format!("_{name}"));
    path.into()
}

/// The folder that a file is in.
pub fn folder_of(path: &Path) -> &Path {
    match path.parent() {
        Some(folder) if folder != Path::new("") => folder,
        _ => Path::new("."),
    }
}

/// Whether it is stdout, a pipe or the like, which can only be written to as it is.
pub fn is_stream(path: &Path) -> bool {
    path.starts_with("-") || sys::is_stream(path)
}
