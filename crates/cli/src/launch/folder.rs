//! Choosing the trace folder, so that a new run never lands among an old one's files unasked.

use std::io::Write;
use std::path::{self, Path, PathBuf};
use std::time::SystemTime;
use std::{env, fmt, fs, process};

use anyhow::{Context, Result, ensure};
use rangemark_recorder::folder::{self as names, DEFAULT_ROOT, PathText, TemplateValues};
use rangemark_recorder::launcher;
use rangemark_trace::sys::os_str;

use super::options::LaunchOptions;
use crate::sys;

/// The folder that the user named holds an earlier run.
#[derive(Debug)]
pub struct FolderTaken(PathBuf);

impl fmt::Display for FolderTaken {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(
            out,
            "{} holds another run; name a new folder with -o, or add to this one with --append",
            self.0.display()
        )
    }
}

impl std::error::Error for FolderTaken {}

/// Creates the folder for a run of `program`, and gives its absolute path.
pub fn create(options: &LaunchOptions, program: &Path, holds_run: fn(&Path) -> bool) -> Result<PathBuf> {
    let is_free = |folder: &Path| options.append || !holds_run(folder);
    if let Some(template) = chosen_template(options) {
        let folder = expand(template.as_os_str().as_encoded_bytes(), program)?;
        ensure!(is_free(&folder), FolderTaken(folder));
        return make(&folder);
    }
    // Ranks that have no job id must still agree on a name, so theirs holds no pid or time.
    let is_anonymous_rank = rank().is_some() && launcher::job(rangemark_recorder::env).is_none();
    let name = expand(if is_anonymous_rank { b"%program%-ranks" } else { names::default_name() }, program)?;
    let error = match create_under(DEFAULT_ROOT.as_ref(), &name, &is_free) {
        Ok(folder) => return Ok(folder),
        Err(error) => error,
    };
    let Some(root) = temporary_root() else { return Err(error) };
    create_under(&root, &name, &is_free)
}

/// What `-o` or `RANGEMARK_OUTPUT` says.
fn chosen_template(options: &LaunchOptions) -> Option<PathBuf> {
    if options.output.is_some() {
        return options.output.clone();
    }
    let inherited = env::var_os("RANGEMARK_OUTPUT")?;
    if inherited.as_encoded_bytes().trim_ascii().is_empty() { None } else { Some(inherited.into()) }
}

/// Creates the first of `name`, `name-2` and so on that is free.
fn create_under(root: &Path, name: &Path, is_free: &dyn Fn(&Path) -> bool) -> Result<PathBuf> {
    let root = make(root)?;
    if let Ok(mut file) = fs::File::create_new(root.join(".gitignore")) {
        let _ = file.write_all(b"*\n");
    }
    let mut folder = root.join(name);
    let mut number = 1;
    while !is_free(&folder) {
        number += 1;
        folder = root.join(format!("{}-{number}", name.display()));
    }
    make(&folder)
}

/// This process's rank, if a parallel launcher started it.
pub fn rank() -> Option<u32> {
    launcher::rank(rangemark_recorder::env)
}

/// Where default folders go when the working folder cannot be written, unless another user has taken it.
pub fn temporary_root() -> Option<PathBuf> {
    let mut root = PathText::new();
    names::push_temporary_root(&mut root);
    let root = PathBuf::from(os_str(root.as_bytes()));
    if sys::belongs_to_another_user(&root) { None } else { Some(root) }
}

/// Fills in the placeholders, such as `%pid%`.
fn expand(template: &[u8], program: &Path) -> Result<PathBuf> {
    let program = sys::program_name(program).as_encoded_bytes();
    let start_time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    let mut path = PathText::new();
    names::expand(template, TemplateValues { program, pid: process::id(), start_time }, &mut path);
    ensure!(!path.is_cut(), "the trace folder's name is too long");
    Ok(os_str(path.as_bytes()).into())
}

fn make(folder: &Path) -> Result<PathBuf> {
    ensure!(folder.is_dir() || !folder.exists(), "cannot write to {}: it is not a folder", folder.display());
    let context = || format!("cannot write to {}", folder.display());
    fs::create_dir_all(folder).with_context(context)?;
    sys::check_writable(folder).with_context(context)?;
    path::absolute(folder).with_context(context)
}
