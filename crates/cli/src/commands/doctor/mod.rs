//! `rangemark doctor`: what this machine and this environment offer, and why the rest is missing.

mod gpus;
mod libraries;
mod settings;

use std::fmt::Display;
use std::io::{self, Write};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};

/// Check the settings, the collector, and the profilers and GPU loaders that are present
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

type Check = fn(&mut Findings);

const SECTIONS: &[(&str, Check)] = &[
    ("Settings", settings::check),
    ("Collector", libraries::check_collector),
    ("Vendors' profilers", libraries::check_profilers),
    ("Level Zero", gpus::check_level_zero),
    ("HIP", gpus::check_hip),
];

/// Prints each line at once, so that a crash in a library keeps those before it.
#[derive(Default)]
struct Findings {
    has_problem: bool,
}

impl Findings {
    fn note(&mut self, text: impl Display) {
        print_line(' ', &text);
    }

    fn problem(&mut self, text: impl Display) {
        self.has_problem = true;
        print_line('!', &text);
    }
}

fn print_line(sign: char, text: &dyn Display) {
    let escape = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.to_string() };
    let _ = writeln!(io::stdout(), "{sign} {}", text.to_string().chars().map(escape).collect::<String>());
}

pub fn run(args: Args) -> Result<ExitCode> {
    let mut findings = Findings::default();
    for (title, check) in SECTIONS {
        match &args.section {
            None => run_apart(title, &mut findings)?,
            Some(section) if section == title => check(&mut findings),
            Some(_) => {}
        }
    }
    Ok(ExitCode::from(u8::from(findings.has_problem)))
}

/// Checks load other people's libraries, which may crash, so each has a process of its own.
fn run_apart(title: &str, findings: &mut Findings) -> Result<()> {
    writeln!(io::stdout(), "{title}")?;
    let command = std::env::current_exe().context("cannot find this program's file")?;
    let status = Command::new(&command).args(["doctor", "--section", title]).status();
    let status = status.with_context(|| format!("cannot run {}", command.display()))?;
    match status.code() {
        Some(0) => {}
        Some(1) => findings.has_problem = true,
        _ => findings.problem(format_args!("a library ended this check, as it would a program ({status})")),
    }
    Ok(())
}
