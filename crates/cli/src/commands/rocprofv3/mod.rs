//! `rangemark rocprofv3`: that tool's command line, as `record` and `export`.

mod placeholders;
mod summary;
mod unsupported;

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::ArgMatches;
use clap::builder::BoolishValueParser;
use placeholders::Facts;
use rangemark_export::{otf2, perfetto, rocprof};
use rangemark_trace::timeline::{self, DeviceTracks};
use rangemark_trace::{Findings, Kind, Name, Process, Source, Trace};
use unsupported::{IGNORED, REFUSED};

use crate::input::{Opened, say_notes, shorten_kernel_names, with_progress};
use crate::output::{self, Existing};
use crate::{bad_usage, launch, say, stand_in};

const PERFETTO_FILE: &str = "results.pftrace";

/// Flags that may be followed by `true` or `false`.
const SWITCHES: [(&str, Option<char>, &str); 19] = [
    ("marker-trace", None, "Trace roctx, and rangemark's, ITT and NVTX annotations"),
    ("kernel-trace", None, "Trace kernels"),
    ("memory-copy-trace", None, "Trace copies"),
    ("hip-trace", None, "Trace HIP calls"),
    ("hip-runtime-trace", None, "Trace the calls of HIP's runtime"),
    ("hip-compiler-trace", None, "Trace the calls that HIP's compiler adds"),
    ("hsa-trace", None, "Trace HSA calls"),
    ("hsa-core-trace", None, "Trace HSA's core calls"),
    ("hsa-amd-trace", None, "Trace the calls of AMD's HSA extension"),
    ("hsa-image-trace", None, "Trace the calls of HSA's image extension"),
    ("hsa-finalizer-trace", None, "Trace the calls of HSA's finalizer extension"),
    ("runtime-trace", Some('r'), "Trace markers, HIP's runtime, kernels and copies"),
    ("sys-trace", Some('s'), "Trace all of these"),
    ("stats", None, "Write the CSV files of statistics too"),
    ("summary", Some('S'), "Print rangemark's summary on stderr"),
    ("truncate-kernels", Some('T'), "Shorten kernels' names to the bare function"),
    ("mangled-kernels", Some('M'), "Leave kernels' names mangled"),
    ("selected-regions", None, "Start paused, until roctxProfilerResume"),
    ("group-by-queue", None, "Give each queue a track, instead of each stream"),
];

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
    output_format: Vec<Format>,
    /// With -S, give every time in this unit
    #[arg(short = 'u', long, value_name = "UNIT")]
    summary_units: Option<summary::Unit>,
    /// The program and its arguments
    #[arg(required = true, last = true, value_name = "PROGRAM")]
    argv: Vec<OsString>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Csv,
    Json,
    Pftrace,
    Otf2,
    #[value(hide = true)]
    Rocpd,
}

/// Those of [`SWITCHES`] that are on.
struct Switches(Vec<&'static str>);

impl clap::FromArgMatches for Switches {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(
            SWITCHES
                .iter()
                .map(|switch| switch.0)
                .filter(|name| matches.get_one(name) == Some(&true))
                .collect(),
        ))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|switches| *self = switches)
    }
}

impl clap::Args for Switches {
    fn augment_args(command: clap::Command) -> clap::Command {
        command.args(SWITCHES.map(|(name, short, help)| {
            let switch = clap::Arg::new(name).long(name).short(short).help(help).value_name("BOOL");
            switch
                .num_args(0..=1)
                .default_missing_value("true")
                .value_parser(BoolishValueParser::new())
                .hide_possible_values(true)
        }))
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

impl Switches {
    fn has(&self, name: &str) -> bool {
        self.0.contains(&name)
    }

    fn wants(&self, kind: Kind, name: &Name) -> bool {
        let flags: &[_] = match kind {
            Kind::Kernel => &["kernel-trace", "runtime-trace"],
            Kind::Copy => &["memory-copy-trace", "runtime-trace"],
            Kind::Api if name.source == Source::LevelZero => &[],
            Kind::Api => match rocprof::call_domain(name).as_str() {
                "HIP_COMPILER_API" => &["hip-trace", "hip-compiler-trace"],
                "HSA_CORE_API" => &["hsa-trace", "hsa-core-trace"],
                "HSA_AMD_EXT_API" => &["hsa-trace", "hsa-amd-trace"],
                "HSA_IMAGE_EXT_API" => &["hsa-trace", "hsa-image-trace"],
                "HSA_FINALIZE_EXT_API" => &["hsa-trace", "hsa-finalizer-trace"],
                _ => &["hip-trace", "hip-runtime-trace", "runtime-trace"],
            },
            _ => &["marker-trace", "runtime-trace"],
        };
        self.has("sys-trace") || flags.iter().any(|flag| self.has(flag))
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    if args.output_format.contains(&Format::Rocpd) {
        bad_usage("--output-format rocpd is not supported: rangemark writes csv, json, pftrace and otf2");
    }
    let traced: Vec<_> = args.switches.0.iter().filter(|name| name.ends_with("-trace")).collect();
    if traced.is_empty() {
        bad_usage("nothing to trace; give --marker-trace, --kernel-trace, --runtime-trace or the like");
    }
    let hip = traced != [&"marker-trace"];
    let options =
        launch::Options { hip, paused: args.switches.has("selected-regions"), ..Default::default() };
    let facts = Facts { argv: &args.argv, launched: &placeholders::now(), process: None };
    let folder = Path::new(".").join(facts.expand(&args.output_directory));
    stand_in::run(options, &args.argv, &folder, |trace| args.convert(&trace, facts))
}

impl Args {
    /// Processes whose files would have the same names share those files, instead of overwriting them.
    fn convert(&self, trace: &Trace, facts: Facts<'_>) -> Result<()> {
        let mut groups = BTreeMap::<PathBuf, Vec<_>>::new();
        for process in &trace.processes {
            let facts = Facts { process: Some(process), ..facts };
            let prefix =
                Path::new(&facts.expand(&self.output_directory)).join(facts.expand(&self.output_file));
            groups.entry(prefix).or_default().push(process);
        }
        let mut possible = rocprof::csv::files();
        possible
            .extend([rocprof::json::FILE, PERFETTO_FILE].into_iter().chain(otf2::FILES).map(String::from));
        // Of two processes with one pid, the first stays.
        let by_pid: HashMap<_, _> =
            trace.processes.iter().rev().map(|process| (process.pid, process)).collect();
        for (prefix, processes) in groups {
            let mut opened = stand_in::part(&processes)?;
            self.select(&mut opened);
            let commands: Vec<_> =
                opened.trace.processes.iter().map(|one| self.command_of(one, &by_pid)).collect();
            let fill = |folder: &Path| {
                Ok(self.write(&opened, &commands, folder).map(|found| say_notes(&found.notes))?)
            };
            let files = output::write_set(&prefix, Existing::Keep, &possible, output::prefixed, fill)?;
            files
                .iter()
                .filter(|file| file.is_file())
                .for_each(|file| say(format_args!("wrote {}", file.display())));
        }
        if self.switches.has("summary") {
            let summary = match self.summary_units {
                Some(unit) => {
                    let all: Vec<_> = trace.processes.iter().collect();
                    summary::render(stand_in::part(&all)?.report(&Default::default())?, unit)
                }
                None => with_progress(trace, |progress| rangemark_trace::summary_of(trace, progress))?,
            };
            io::stderr().write_all(summary.as_bytes())?;
        }
        Ok(())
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
                name.text = name.mangled.clone().unwrap_or_else(|| name.text.clone());
            }
        } else if self.switches.has("truncate-kernels") {
            shorten_kernel_names(trace);
        }
    }

    fn write(&self, opened: &Opened, commands: &[Vec<String>], folder: &Path) -> io::Result<Findings> {
        let device_tracks =
            if self.switches.has("group-by-queue") { DeviceTracks::Queue } else { DeviceTracks::Stream };
        let options = timeline::Options { device_tracks, like_rocprof: true };
        let mut all = Findings::default();
        for format in [Format::Pftrace, Format::Otf2, Format::Csv, Format::Json] {
            if self.output_format.contains(&format) {
                // The last have all the notes of the first, and one more.
                all = opened.export(|input| match format {
                    Format::Pftrace => {
                        perfetto::write(input, options, &mut File::create(folder.join(PERFETTO_FILE))?)
                    }
                    Format::Otf2 => otf2::write(input, options, folder),
                    Format::Csv => rocprof::csv::write(input, self.switches.has("stats"), folder),
                    _ => rocprof::json::write_file_with_commands(input, commands, folder),
                })?;
            }
        }
        Ok(all)
    }
}
