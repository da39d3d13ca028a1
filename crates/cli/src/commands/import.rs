//! `rangemark import`.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use rangemark_trace::Trace;
use rangemark_trace::text::units::counted;

use crate::input::say_notes;
use crate::launch::folder::{files, holds_trace};
use crate::{output, say};

/// Turn rocprofv3's database, JSON or CSV into a trace
#[derive(clap::Args)]
pub struct Args {
    /// Files, or folders to search
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The trace folder to write
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Add to a folder that holds a trace, such as a recording of the same run
    #[arg(long)]
    append: bool,
    /// Take times that a spreadsheet has rounded to 15 digits
    #[arg(long)]
    accept_rounded: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let (folder, is_new) = (&args.output, !args.output.exists());
    ensure!(
        args.append || !holds_trace(folder),
        "{} holds a trace; name a new folder with -o, or add to this one with --append",
        folder.display()
    );
    let attempt = || {
        let staging = output::staging_folder(folder)
            .with_context(|| format!("cannot write to {}", folder.display()))?;
        let imported = rangemark_export::import::import(&args.paths, staging.path(), args.accept_rounded)?;
        let target = |file: &PathBuf| folder.join(file.file_name().unwrap_or_default());
        let written: Vec<_> = files(staging.path()).collect();
        ensure!(
            !written.iter().any(|file| target(file).exists()) && !repeats(staging.path(), folder)?,
            "{} holds this import already",
            folder.display()
        );
        written.iter().try_for_each(|file| fs::rename(file, target(file)))?;
        Ok(imported)
    };
    let imported = attempt().inspect_err(|_| drop(is_new.then(|| fs::remove_dir(folder))))?;
    say_notes(&imported.notes);
    say(format_args!("imported {} into {}", counted(imported.events, "event"), folder.display()));
    Ok(ExitCode::SUCCESS)
}

/// Whether a newly imported process is in the folder already, from the same run in another format.
fn repeats(imported: &Path, folder: &Path) -> Result<bool> {
    if !holds_trace(folder) {
        return Ok(false);
    }
    let (new, old) = (Trace::open(&[imported])?, Trace::open(&[folder])?);
    let mut hosts = HashMap::<_, Vec<_>>::new();
    for old in old.processes.iter().filter(|old| old.imported) {
        hosts.entry((old.pid, old.first_ns, old.last_ns)).or_default().push(&old.host);
    }
    Ok(new.processes.iter().any(|new| {
        let mut hosts = hosts.get(&(new.pid, new.first_ns, new.last_ns)).into_iter().flatten();
        hosts.any(|&host| *host == new.host || host.is_empty() || new.host.is_empty())
    }))
}
