//! `rangemark doctor`: what this machine and this environment offer, and why the rest is missing.
//!
//! Each module uses only those before it: `checklist`, `settings`, `libraries`, `sys`.

mod checklist;
mod libraries;
mod settings;
mod sys;

use std::io::{self, Write};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};

use checklist::Checklist;

/// Check the settings, the collector, sampling, and the profilers and GPU loaders that are present
///
/// To see what a program would find under a vendor's tool, run this in its place:
/// `rocprofv3 --marker-trace -- rangemark doctor`. Lines that need attention start with `!`, and make the
/// exit status 1.
#[derive(clap::Args)]
pub struct Args {
    /// Check this section alone, in this process
    #[arg(long, hide = true)]
    section: Option<String>,
}

type Check = fn(&mut Checklist);

const SECTIONS: &[(&str, Check)] = &[
    ("Settings", settings::check),
    ("Collector", libraries::check_collector),
    ("Sampling", sys::check_sampling),
    ("Vendors' profilers", libraries::check_profilers),
    ("CUDA", sys::check_cuda),
    ("Level Zero", sys::check_level_zero),
    ("HIP", sys::check_hip),
];

pub fn run(args: Args) -> Result<ExitCode> {
    let mut checklist = Checklist::default();
    for (title, check) in SECTIONS {
        match &args.section {
            None => run_apart(title, &mut checklist)?,
            Some(section) if section == title => check(&mut checklist),
            Some(_) => {}
        }
    }
    Ok(ExitCode::from(u8::from(checklist.has_problem)))
}

/// Checks load other people's libraries, which may crash, so each has a process of its own.
fn run_apart(title: &str, checklist: &mut Checklist) -> Result<()> {
    writeln!(io::stdout(), "{title}")?;
    let command = std::env::current_exe().context("cannot find this program's file")?;
    let status = Command::new(&command).args(["doctor", "--section", title]).status();
    let status = status.with_context(|| format!("cannot run {}", command.display()))?;
    match status.code() {
        Some(0) => {}
        Some(1) => checklist.has_problem = true,
        _ => checklist.problem(format_args!("a library ended this check, as it would a program ({status})")),
    }
    Ok(())
}
