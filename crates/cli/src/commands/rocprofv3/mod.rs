//! `rangemark rocprofv3`: that tool's command line, as `record` and `export`.
//!
//! Each module uses only those before it: `placeholders`, `summary`, `switches`, `unsupported`.

mod placeholders;
mod summary;
mod switches;
mod unsupported;

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail};
use placeholders::Placeholders;
use rangemark_analysis::report::{self, Report, ReportOptions};
use rangemark_export::{otf2, perfetto, rocprof};
use rangemark_trace::text::Style;
use rangemark_trace::timeline::{self, DeviceTracks};
use rangemark_trace::{Findings, Process, Trace};
use switches::Switches;
use unsupported::{IGNORED, REFUSED};

use crate::input::{Opened, shorten_kernel_names, with_progress};
use crate::launch::LaunchOptions;
use crate::messages::{UsageError, say, say_notes};
use crate::output::{self, Existing};
use crate::stand_in;

const PERFETTO_FILE: &str = "results.pftrace";

/// Run a program with rocprofv3's flags, and write the files that it would (HIP: not run on hardware)
#[derive(clap::Args)]
#[command(args_override_self = true)]
#[command(args = stand_in::refused(&REFUSED, usize::MAX), args = stand_in::ignored(IGNORED))]
pub struct Args {
    #[command(flatten)]
    switches: Switches,
    /// The folder; may hold rocprofv3's placeholders
    #[arg(short = 'd', long, value_name = "DIR", env = "ROCPROF_OUTPUT_PATH", default_value = ".")]
    output_directory: String,
    /// The start of the files' names; likewise
    #[arg(
        short,
        long,
        value_name = "PREFIX",
        env = "ROCPROF_OUTPUT_FILE_NAME",
        default_value = "%hostname%/%pid%"
    )]
    output_file: String,
    /// The formats to write
    #[arg(short = 'f', long, value_name = "FORMAT", env = "ROCPROF_OUTPUT_FORMAT", default_value = "csv")]
    #[arg(num_args = 1.., value_delimiter = ',', ignore_case = true)]
    output_format: Vec<RocprofFormat>,
    /// With -S, give every time in this unit
    #[arg(short = 'u', long, value_name = "UNIT")]
    summary_units: Option<summary::SummaryUnit>,
    /// The program and its arguments
    #[arg(required = true, last = true, value_name = "PROGRAM")]
    argv: Vec<OsString>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum RocprofFormat {
    Csv,
    Json,
    Pftrace,
    Otf2,
    #[value(hide = true)]
    Rocpd,
}

pub fn run(args: Args) -> Result<ExitCode> {
    if args.output_format.contains(&RocprofFormat::Rocpd) {
        bail!(UsageError::new(
            "--output-format rocpd is not supported: rangemark writes csv, json, pftrace and otf2"
        ));
    }
    let hip = args.switches.need_hip();
    if !hip && !args.switches.has("marker-trace") {
        bail!(UsageError::new(
            "nothing to trace; give --marker-trace, --kernel-trace, --runtime-trace or the like"
        ));
    }
    let options = LaunchOptions { hip, paused: args.switches.has("selected-regions"), ..Default::default() };
    let placeholders =
        Placeholders { argv: &args.argv, launched: chrono::Local::now().naive_local(), process: None };
    let folder = Path::new(".").join(placeholders.expand(&args.output_directory));
    stand_in::run(options, &args.argv, &folder, |trace| args.convert(&trace, placeholders))
}

impl Args {
    /// Processes whose files would have the same names share those files, instead of overwriting them.
    fn convert(&self, trace: &Trace, placeholders: Placeholders<'_>) -> Result<()> {
        let mut by_prefix = BTreeMap::<PathBuf, Vec<_>>::new();
        let mut by_pid = HashMap::new();
        for process in &trace.processes {
            let placeholders = Placeholders { process: Some(process), ..placeholders };
            let folder = PathBuf::from(placeholders.expand(&self.output_directory));
            by_prefix.entry(folder.join(placeholders.expand(&self.output_file))).or_default().push(process);
            by_pid.entry(process.pid).or_insert(process);
        }
        for (prefix, processes) in by_prefix {
            let mut opened = stand_in::part(&processes)?;
            self.select(&mut opened);
            let commands: Vec<_> =
                opened.trace.processes.iter().map(|process| self.command_of(process, &by_pid)).collect();
            self.write_files(&opened, &commands, &prefix)?;
        }
        if self.switches.has("summary") {
            self.print_summary(trace)?;
        }
        Ok(())
    }

    fn write_files(&self, opened: &Opened, commands: &[Vec<String>], prefix: &Path) -> Result<()> {
        let mut possible = rocprof::csv::files();
        possible.extend([rocprof::json::FILE, PERFETTO_FILE].map(String::from));
        possible.extend(otf2::FILES.map(String::from));
        let fill = |folder: &Path| {
            say_notes(&self.write_formats(opened, commands, folder)?.notes);
            Ok(())
        };
        for file in output::write_set(prefix, Existing::Keep, &possible, output::prefixed, fill)? {
            if file.is_file() {
                say(format_args!("wrote {}", file.display()));
            }
        }
        Ok(())
    }

    fn print_summary(&self, trace: &Trace) -> Result<()> {
        let summary = match self.summary_units {
            Some(unit) => {
                let all: Vec<_> = trace.processes.iter().collect();
                let report =
                    stand_in::part(&all)?.read(|input| Report::read(input, &ReportOptions::default()))?;
                summary::render(report.statistics, unit)
            }
            None => with_progress(trace, |progress| report::summary(trace, None, progress, Style::stderr()))?,
        };
        Ok(io::stderr().write_all(summary.as_bytes())?)
    }

    /// The command line of the program that was launched, which its forks share. Of other programs that it
    /// starts, a trace has only the name.
    fn command_of(&self, process: &Process, by_pid: &HashMap<u32, &Process>) -> Vec<String> {
        let mut ancestor = process;
        // Bounded, since pids may be reused.
        for _ in 0..by_pid.len() {
            match by_pid.get(&ancestor.parent_pid) {
                Some(parent) if ancestor.forked => ancestor = parent,
                _ => break,
            }
        }
        if ancestor.parent_pid != std::process::id() {
            return vec![process.program.clone()];
        }
        self.argv.iter().map(|word| word.to_string_lossy().into()).collect()
    }

    fn select(&self, Opened { trace, selection, .. }: &mut Opened) {
        selection.leave_out(&trace.names, |kind, name| !self.switches.wants(kind, name));
        if self.switches.has("mangled-kernels") {
            for name in &mut trace.names {
                if let Some(mangled) = &name.mangled {
                    name.text = mangled.clone();
                }
            }
        } else if self.switches.has("truncate-kernels") {
            shorten_kernel_names(trace);
        }
    }

    /// Returns the findings of the last format. rocprofv3's tables come last, since they have one note more.
    fn write_formats(
        &self,
        opened: &Opened,
        commands: &[Vec<String>],
        folder: &Path,
    ) -> io::Result<Findings> {
        let device_tracks =
            if self.switches.has("group-by-queue") { DeviceTracks::Queue } else { DeviceTracks::Stream };
        let options = timeline::TimelineOptions { device_tracks, like_rocprof: true };
        let wants = |format| self.output_format.contains(&format);
        let mut findings = Findings::default();
        if wants(RocprofFormat::Pftrace) {
            let mut file = File::create(folder.join(PERFETTO_FILE))?;
            findings = opened.read(|input| perfetto::write(input, None, options, &mut file))?;
        }
        if wants(RocprofFormat::Otf2) {
            findings = opened.read(|input| otf2::write(input, options, folder))?;
        }
        if wants(RocprofFormat::Csv) {
            findings = opened.read(|input| rocprof::csv::write(input, self.switches.has("stats"), folder))?;
        }
        if wants(RocprofFormat::Json) {
            findings =
                opened.read(|input| rocprof::json::write_file_with_commands(input, commands, folder))?;
        }
        Ok(findings)
    }
}
