//! Results that are several files, which get their names together once all are whole.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};

use super::{Existing, folder_of, versions};
use crate::say;

/// Has `fill` write files into a hidden folder, then gives each the name that `rename` makes of a version of
/// `base` and its own. `possible` lists all that it may write: none of those may be left from an older set.
pub fn write_set(
    base: &Path,
    existing: Existing,
    possible: &[String],
    rename: impl Fn(&Path, &str) -> PathBuf,
    fill: impl FnOnce(&Path) -> Result<()>,
) -> Result<Vec<PathBuf>> {
    let attempt = || {
        let staging = staging_folder(folder_of(&rename(base, &possible[0])))?;
        fill(staging.path())?;
        let staged = |name: &String| staging.path().join(name);
        let written: Vec<_> = possible.iter().filter(|name| staged(name).exists()).collect();
        // Two exports at once may both find a version free. The one that moves this file first has it.
        let Some(&claim) = written.iter().find(|name| staged(name).is_file()) else { return Ok(Vec::new()) };
        for version in versions(base) {
            let mut taken = possible
                .iter()
                .map(|name| rename(&version, name))
                .filter(|path| path.symlink_metadata().is_ok());
            match existing {
                Existing::Replace => taken.try_for_each(|path| remove(&path))?,
                Existing::Keep if taken.next().is_some() => continue,
                Existing::Keep => {}
            }
            match move_unless_taken(staged(claim), &rename(&version, claim)) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => continue,
                result => result?,
            }
            for name in written.iter().filter(|name| **name != claim) {
                fs::rename(staged(name), rename(&version, name))?;
            }
            if version != base {
                say(format_args!("{} is taken, so this is {}", base.display(), version.display()));
            }
            return anyhow::Ok(written.iter().map(|name| rename(&version, name)).collect());
        }
        unreachable!("there is always another version")
    };
    attempt().with_context(|| format!("cannot write {}", base.display()))
}

/// A hidden folder in `folder`, which is removed when dropped.
pub fn staging_folder(folder: &Path) -> io::Result<tempfile::TempDir> {
    fs::create_dir_all(folder)?;
    tempfile::Builder::new().prefix(".rangemark-").tempdir_in(folder)
}

fn move_unless_taken(from: PathBuf, to: &Path) -> io::Result<()> {
    tempfile::TempPath::try_from_path(from)?.persist_noclobber(to).map_err(|failure| {
        let _ = failure.path.keep();
        failure.error
    })
}

/// Removes a file, or the folder of an OTF2 archive. One that holds anything else is not ours.
fn remove(path: &Path) -> Result<()> {
    if !path.symlink_metadata()?.is_dir() {
        return Ok(fs::remove_file(path)?);
    }
    let is_ours =
        |file: PathBuf| file.extension().is_some_and(|extension| extension == "evt" || extension == "def");
    anyhow::ensure!(crate::launch::folder::files(path).all(is_ours), "{} holds other files", path.display());
    Ok(fs::remove_dir_all(path)?)
}

/// `DIR/out` and `name` make `DIR/out_name`.
pub fn prefixed(prefix: &Path, name: &str) -> PathBuf {
    let mut path = prefix.as_os_str().to_owned();
    path.push(format!("_{name}"));
    path.into()
}
