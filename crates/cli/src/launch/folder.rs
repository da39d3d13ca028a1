//! Choosing the trace folder, so that a new run never lands among an old one's files unasked.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{self, Path, PathBuf};
use std::time::SystemTime;
use std::{env, fmt, fs, io, process};

use anyhow::{Context, Result, ensure};
use rangemark_recorder::folder::{self as names, DEFAULT_ROOT};
use rangemark_recorder::{format, launcher};
use rustix::fs::{Access, access};

use super::Options;

/// The folder that the user named holds an earlier run.
#[derive(Debug)]
pub struct Refusal(PathBuf);

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(
            out,
            "{} holds another run; name a new folder with -o, or add to this one with --append",
            self.0.display()
        )
    }
}

impl std::error::Error for Refusal {}

/// Creates the folder for a run of `program`, and gives its absolute path.
pub fn create(options: &Options, program: &Path, is_taken: fn(&Path) -> bool) -> Result<PathBuf> {
    let inherited = env::var_os("RANGEMARK_OUTPUT").filter(|path| !path.as_bytes().trim_ascii().is_empty());
    if let Some(template) = options.output.clone().or(inherited.map(PathBuf::from)) {
        let folder = expand(template.as_os_str().as_bytes(), program)?;
        ensure!(options.append || !is_taken(&folder), Refusal(folder));
        return make(&folder);
    }
    // Ranks that have no job id must still agree on a name, so theirs holds no pid or time.
    let anonymous_ranks = rank().is_some() && launcher::job(rangemark_recorder::env).is_none();
    let name = expand(if anonymous_ranks { b"%program%-ranks" } else { names::default_name() }, program)?;
    let under = |root: &Path| {
        let root = make(root)?;
        let _ = fs::File::create_new(root.join(".gitignore"))
            .map(|mut file| io::Write::write_all(&mut file, b"*\n"));
        let mut folder = root.join(&name);
        for number in 2.. {
            if options.append || !is_taken(&folder) {
                break;
            }
            folder = root.join(format!("{}-{number}", name.display()));
        }
        make(&folder)
    };
    under(DEFAULT_ROOT.as_ref()).or_else(|error| under(&temporary_root().ok_or(error)?))
}

/// This process's rank, if a parallel launcher started it.
pub fn rank() -> Option<u32> {
    launcher::rank(rangemark_recorder::env)
}

/// Whether the folder has trace files in it.
pub fn holds_trace(folder: &Path) -> bool {
    files(folder).any(|file| format::is_trace_file(&file))
}

/// What is in the folder, if it can be read.
pub fn files(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Where default folders go when the working folder cannot be written, unless another user has taken it.
pub fn temporary_root() -> Option<PathBuf> {
    let mut root = names::Path::new();
    names::push_temporary_root(&mut root);
    let root = PathBuf::from(OsStr::from_bytes(root.as_bytes()));
    let foreign =
        fs::symlink_metadata(&root).is_ok_and(|found| found.uid() != rustix::process::geteuid().as_raw());
    (!foreign).then_some(root)
}

fn expand(template: &[u8], program: &Path) -> Result<PathBuf> {
    let program = program.file_name().unwrap_or_default().as_bytes();
    let start_time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    let mut path = names::Path::new();
    names::expand(template, names::Run { program, pid: process::id(), start_time }, &mut path);
    ensure!(!path.is_cut(), "the trace folder's name is too long");
    Ok(OsStr::from_bytes(path.as_bytes()).into())
}

fn make(folder: &Path) -> Result<PathBuf> {
    ensure!(folder.is_dir() || !folder.exists(), "cannot write to {}: it is not a folder", folder.display());
    let attempt = || {
        fs::create_dir_all(folder)?;
        access(folder, Access::WRITE_OK | Access::EXEC_OK)?;
        path::absolute(folder)
    };
    attempt().with_context(|| format!("cannot write to {}", folder.display()))
}
