//! Writing a result: whole or not at all, and over another file only if asked.

pub mod json;
mod set;
mod terminal;

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::fs::{AtFlags, CWD, Mode, OFlags};
use serde::Serialize;
use tempfile::NamedTempFile;

pub use set::{prefixed, staging_folder, write_set};
use terminal::Escaping;
pub use terminal::is_terminal;

use crate::say;

/// What to do if the file is already there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Existing {
    Replace,
    /// Leave it, take the first free name with `_v2`, `_v3` and so on, and say so.
    Keep,
}

/// Has `fill` write to the file, or to stdout for `-`. Returns the file's final name, if it is a file.
/// A terminal gets escapes in place of control characters.
pub fn write(
    path: &Path,
    existing: Existing,
    fill: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>,
) -> Result<Option<PathBuf>> {
    if path == Path::new("-") {
        return streamed(io::stdout(), fill).map(|()| None);
    }
    let attempt = || {
        if is_stream(path) || path.is_dir() {
            return streamed(File::options().append(true).open(path)?, fill).map(|()| None);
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
fn versions(path: &Path) -> impl Iterator<Item = PathBuf> {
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

fn streamed(
    out: impl Write + Send + IsTerminal,
    fill: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>,
) -> Result<()> {
    if out.is_terminal() { buffered(Escaping::new(out), fill) } else { buffered(out, fill) }
}

fn buffered(out: impl Write + Send, fill: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, out);
    fill(&mut out)?;
    Ok(out.flush()?)
}

/// Prints text on stdout. Unlike `print!`, it returns an error if that is closed.
pub fn print(text: &str) -> Result<()> {
    print_styled(|out| out.write_all(text.as_bytes()))
}

/// Has `fill` print text that may have colour, and in which it has made the trace's text printable.
pub fn print_styled(fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    buffered(io::stdout(), |out| Ok(fill(out)?))
}

/// Prints a JSON document on stdout.
pub fn print_json(document: &impl Serialize) -> Result<()> {
    streamed(io::stdout(), |out| Ok(json::write_pretty(document, out)?))
}

/// The folder that a file is in.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(".".as_ref())
}
