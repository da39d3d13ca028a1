//! `rangemark import`.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use rangemark_trace::Trace;
use rangemark_trace::text::units::counted;

use crate::messages::{say, say_notes};
use crate::output;
use crate::system::{folder_entries, holds_trace};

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
    let folder = &args.output;
    ensure!(
        args.append || !holds_trace(folder),
        "{} holds a trace; name a new folder with -o, or add to this one with --append",
        folder.display()
    );
    let is_new = !folder.exists();
    let imported = import(&args);
    if imported.is_err() && is_new {
        let _ = fs::remove_dir(folder);
    }
    imported?;
    Ok(ExitCode::SUCCESS)
}

/// The files are made in a hidden folder, and moved into the trace only if all is well.
fn import(args: &Args) -> Result<()> {
    let folder = &args.output;
    let staging =
        output::staging_folder(folder).with_context(|| format!("cannot write to {}", folder.display()))?;
    let imported = rangemark_export::import::import(&args.paths, staging.path(), args.accept_rounded)?;
    let target = |file: &Path| folder.join(file.file_name().unwrap_or_default());
    let written: Vec<_> = folder_entries(staging.path()).collect();
    if written.iter().any(|file| target(file).exists()) || repeats(staging.path(), folder)? {
        bail!("{} holds this import already", folder.display());
    }
    for file in &written {
        fs::rename(file, target(file))?;
    }
    say_notes(&imported.notes);
    say(format_args!("imported {} into {}", counted(imported.events, "event"), folder.display()));
    Ok(())
}

/// Whether a newly imported process is in the folder already, from the same run in another format.
fn repeats(imported: &Path, folder: &Path) -> Result<bool> {
    if !holds_trace(folder) {
        return Ok(false);
    }
    let mut hosts_by_lifetime = HashMap::<_, Vec<_>>::new();
    for old in Trace::open(&[folder])?.processes {
        if old.imported {
            hosts_by_lifetime.entry((old.pid, old.first_ns, old.last_ns)).or_default().push(old.host);
        }
    }
    for new in Trace::open(&[imported])?.processes {
        let Some(hosts) = hosts_by_lifetime.get(&(new.pid, new.first_ns, new.last_ns)) else { continue };
        // A CSV file names no host.
        if hosts.iter().any(|host| *host == new.host || host.is_empty() || new.host.is_empty()) {
            return Ok(true);
        }
    }
    Ok(false)
}
