//! Results that are several files, which get their names together once all are whole.
//!
//! The files are written into a hidden folder beside their place. Two exports at once may both find a version of the
//! names free, so each first moves one file in a way that fails if the name is taken. The one that succeeds has that
//! version, and the other tries the next.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, ensure};

use super::paths::{Existing, folder_of, versioned};
use crate::messages::say;
use crate::system::{folder_entries, has_extension};

/// Has `fill` write files into a hidden folder, then gives each the name that `rename` makes of a version of
/// `base` and its own. `possible` lists all that it may write: none of those may be left from an older set.
pub fn write_set(
    base: &Path,
    existing: Existing,
    possible: &[String],
    rename: impl Fn(&Path, &str) -> PathBuf,
    fill: impl FnOnce(&Path) -> Result<()>,
) -> Result<Vec<PathBuf>> {
    let context = || format!("cannot write {}", base.display());
    let staging = staging_folder(folder_of(&rename(base, &possible[0]))).with_context(context)?;
    fill(staging.path()).with_context(context)?;
    publish(staging.path(), base, existing, possible, &rename).with_context(context)
}

/// A hidden folder in `folder`, which is removed when dropped.
pub fn staging_folder(folder: &Path) -> io::Result<tempfile::TempDir> {
    fs::create_dir_all(folder)?;
    tempfile::Builder::new().prefix(".rangemark-").tempdir_in(folder)
}

fn publish(
    staging: &Path,
    base: &Path,
    existing: Existing,
    possible: &[String],
    rename: &dyn Fn(&Path, &str) -> PathBuf,
) -> Result<Vec<PathBuf>> {
    let Some(first) = possible.iter().find(|name| staging.join(name).is_file()) else {
        return Ok(Vec::new());
    };
    let mut version = 1;
    let claimed = loop {
        let candidate = versioned(base, version);
        let targets: Vec<_> = possible.iter().map(|name| rename(&candidate, name)).collect();
        if make_free(&targets, existing)?
            && move_unless_taken(staging.join(first), &rename(&candidate, first))?
        {
            break candidate;
        }
        version += 1;
    };
    let mut published = Vec::new();
    for name in possible {
        let target = rename(&claimed, name);
        if name == first {
            published.push(target);
        } else if staging.join(name).exists() {
            fs::rename(staging.join(name), &target)?;
            published.push(target);
        }
    }
    if version > 1 {
        say(format_args!("{} is taken, so this is {}", base.display(), claimed.display()));
    }
    Ok(published)
}

/// Removes what is at these paths, or returns false if something is there and must be kept.
fn make_free(paths: &[PathBuf], existing: Existing) -> Result<bool> {
    for path in paths {
        let Ok(found) = path.symlink_metadata() else { continue };
        if existing == Existing::Keep {
            return Ok(false);
        }
        if found.is_dir() {
            remove_otf2_folder(path)?;
        } else {
            fs::remove_file(path)?;
        }
    }
    Ok(true)
}

/// A folder that holds anything but an archive's files is not ours.
fn remove_otf2_folder(path: &Path) -> Result<()> {
    let is_ours = folder_entries(path).all(|file| has_extension(&file, &["evt", "def"]));
    ensure!(is_ours, "{} holds other files", path.display());
    Ok(fs::remove_dir_all(path)?)
}

/// Returns whether it moved the file.
fn move_unless_taken(from: PathBuf, to: &Path) -> io::Result<bool> {
    let Err(failure) = tempfile::TempPath::try_from_path(from)?.persist_noclobber(to) else {
        return Ok(true);
    };
    // The file would be deleted along with the failure.
    let _ = failure.path.keep();
    if failure.error.kind() == io::ErrorKind::AlreadyExists { Ok(false) } else { Err(failure.error) }
}
