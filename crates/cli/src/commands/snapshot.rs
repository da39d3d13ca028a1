//! `rangemark snapshot`.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use rangemark_format::SNAPSHOTS_FOLDER;
use rangemark_recorder::snapshot::copy_file;
use rangemark_trace::text::units;
use rangemark_trace::{Naming, Trace};

use crate::input::or_latest;
use crate::messages::say;
use crate::output;
use crate::system::{c_path, folder_entries};

/// Keep what a running program's flight recorder holds now, as a trace of its own
#[derive(clap::Args)]
pub struct Args {
    /// The trace folder, or the file of one process [default: the newest default folder]
    trace: Option<PathBuf>,
    /// A new or empty folder for it [default: a new one under the trace's snapshots/]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let paths = or_latest(args.trace.as_slice())?;
    let processes = Trace::open_with(&paths, &Naming::InDetails)?.processes;
    ensure!(!processes.is_empty(), "{}: no process has recorded to it yet", paths[0].display());
    let target = args.output.unwrap_or_else(|| default_folder(&paths[0]));
    let context = || format!("cannot write to {}", target.display());
    ensure!(
        folder_entries(&target).next().is_none(),
        "{} is not empty; name a new folder with -o",
        target.display()
    );

    let parent = output::folder_of(&target);
    fs::create_dir_all(parent).with_context(context)?;
    let staging = output::staging_folder(parent).with_context(context)?;
    let copy = staging.path().join("copy");
    fs::create_dir(&copy).with_context(context)?;
    // A process and its guests share a file.
    for file in BTreeSet::from_iter(processes.iter().flat_map(|process| &process.files)) {
        let to = copy.join(file.file_name().unwrap_or_default());
        copy_file(&c_path(&file.canonicalize()?)?, &c_path(&to)?)
            .map_err(|error| anyhow!("cannot copy {} to {}: {error}", file.display(), target.display()))?;
    }
    fs::rename(&copy, &target).with_context(context)?;
    let count = units::counted(processes.len() as u64, "process");
    say(format_args!("the snapshot of {count} is in {}", target.display()));
    Ok(ExitCode::SUCCESS)
}

fn default_folder(trace: &Path) -> PathBuf {
    let folder = if trace.is_dir() { trace } else { output::folder_of(trace) };
    folder.join(SNAPSHOTS_FOLDER).join(chrono::Local::now().format("at_%Y%m%d_%H%M%S%.3f").to_string())
}
