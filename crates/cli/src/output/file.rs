//! A result that is one file, which gets its name once it is whole.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use super::paths::{Existing, folder_of, is_stream, versioned};
use super::stream::{buffered, escaped_on_terminal};
use crate::messages::say;
use crate::sys;

/// Has `fill` write to the file, or to stdout for `-`. Returns the file's final name, if it is a file.
/// A terminal gets escapes in place of control characters.
pub fn write(
    path: &Path,
    existing: Existing,
    fill: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>,
) -> Result<Option<PathBuf>> {
    if path == Path::new("-") {
        escaped_on_terminal(io::stdout(), fill)?;
        return Ok(None);
    }
    write_to_path(path, existing, fill).with_context(|| format!("cannot write {}", path.display()))
}

fn write_to_path(
    path: &Path,
    existing: Existing,
    fill: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>,
) -> Result<Option<PathBuf>> {
    // A folder fails here, before any work is done.
    if is_stream(path) || path.is_dir() {
        escaped_on_terminal(File::options().append(true).open(path)?, fill)?;
        return Ok(None);
    }
    if existing == Existing::Keep {
        let file = fill_hidden(folder_of(path), fill)?;
        return Ok(Some(persist_as_free_version(file, path)?));
    }
    // A symbolic link stays, and what it leads to is replaced.
    let target = dunce::canonicalize(path).unwrap_or(path.into());
    fill_hidden(folder_of(&target), fill)?.persist(&target).map_err(|failure| failure.error)?;
    Ok(Some(target))
}

/// Where the file system allows, the file has no name until it is whole, so a kill leaves nothing behind.
fn fill_hidden(
    folder: &Path,
    fill: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>,
) -> Result<NamedTempFile> {
    fs::create_dir_all(folder)?;
    let mut names = tempfile::Builder::new();
    names.prefix(".rangemark-");
    let Some(file) = sys::unnamed_file(folder) else {
        if let Some(ordinary) = sys::permissions(0o666) {
            names.permissions(ordinary);
        }
        let named = names.tempfile_in(folder)?;
        buffered(named.as_file(), fill)?;
        return Ok(named);
    };
    buffered(&file, fill)?;
    Ok(names.make_in(folder, |name| {
        sys::give_name(&file, name)?;
        file.try_clone()
    })?)
}

fn persist_as_free_version(mut file: NamedTempFile, path: &Path) -> io::Result<PathBuf> {
    let mut version = 1;
    while let Err(failure) = file.persist_noclobber(versioned(path, version)) {
        if failure.error.kind() != io::ErrorKind::AlreadyExists {
            return Err(failure.error);
        }
        file = failure.file;
        version += 1;
    }
    let free = versioned(path, version);
    if version > 1 {
        say(format_args!("{} exists, so this is {}", path.display(), free.display()));
    }
    Ok(free)
}
