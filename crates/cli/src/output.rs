//! Writing a result: whole or not at all, and over another file only if asked.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::fs::{AtFlags, CWD, Mode, OFlags};
use tempfile::NamedTempFile;

use crate::say;

/// What to do if the file is already there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Existing {
    Replace,
    /// Leave it, take the first free name with `_v2`, `_v3` and so on, and say so.
    Keep,
}

/// Has `fill` write to the file, or to stdout for `-`. Returns the file's final name, if it is a file.
pub fn write(
    path: &Path,
    existing: Existing,
    fill: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>,
) -> Result<Option<PathBuf>> {
    if path == Path::new("-") {
        return buffered(io::stdout(), fill).map(|()| None);
    }
    let attempt = || {
        if is_stream(path) || path.is_dir() {
            return buffered(File::options().append(true).open(path)?, fill).map(|()| None);
        }
        let path = if existing == Existing::Replace {
            path.canonicalize().unwrap_or(path.into())
        } else {
            path.into()
        };
        let folder = folder_of(&path);
        fs::create_dir_all(folder)?;
        let file = fill_hidden(folder, fill)?;
        if existing == Existing::Replace {
            file.persist(&path).map_err(|failure| failure.error)?;
            return Ok(Some(path));
        }
        let mut file = file;
        for candidate in versions(&path) {
            match file.persist_noclobber(&candidate) {
                Ok(_) => {
                    if candidate != path {
                        say(format_args!("{} exists, so this is {}", path.display(), candidate.display()));
                    }
                    return Ok(Some(candidate));
                }
                Err(failure) if failure.error.kind() == io::ErrorKind::AlreadyExists => file = failure.file,
                Err(failure) => return Err(failure.error.into()),
            }
        }
        unreachable!("there is always another version")
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}

/// Whether it is stdout, a pipe or the like, which can only be written to as it is.
pub fn is_stream(path: &Path) -> bool {
    ["-", "/dev/fd", "/dev/stdout", "/dev/stderr"].iter().any(|start| path.starts_with(start))
        || fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir())
}

/// The path, then the same with `_v2`, `_v3` and so on before its extension.
pub fn versions(path: &Path) -> impl Iterator<Item = PathBuf> {
    let numbered = |version: u64| {
        let mut name = path.file_stem().unwrap_or_default().to_owned();
        name.push(format!("_v{version}"));
        if let Some(extension) = path.extension() {
            name.push(".");
            name.push(extension);
        }
        path.with_file_name(name)
    };
    [path.to_owned()].into_iter().chain((2..).map(numbered))
}

/// Where the file system allows, the file has no name until it is whole, so a kill leaves nothing behind.
fn fill_hidden(
    folder: &Path,
    fill: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>,
) -> Result<NamedTempFile> {
    let mut names = tempfile::Builder::new();
    names.prefix(".rangemark-");
    let unnamed =
        rustix::fs::open(folder, OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC, Mode::from(0o666));
    let Some(file) = unnamed.ok().filter(|_| Path::new("/proc/self/fd").exists()).map(File::from) else {
        let named = names.permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
        return buffered(named.as_file(), fill).map(|()| named);
    };
    buffered(&file, fill)?;
    let link = format!("/proc/self/fd/{}", file.as_raw_fd());
    Ok(names.make_in(folder, |name| {
        rustix::fs::linkat(CWD, &link, CWD, name, AtFlags::SYMLINK_FOLLOW)?;
        file.try_clone()
    })?)
}

fn buffered(out: impl Write + Send, fill: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, out);
    fill(&mut out)?;
    Ok(out.flush()?)
}

/// Prints text on stdout. Unlike `print!`, it returns an error if that is closed.
pub fn print(text: &str) -> Result<()> {
    buffered(io::stdout(), |out| Ok(out.write_all(text.as_bytes())?))
}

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

/// The folder that a file is in.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(".".as_ref())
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
