//! `rangemark unitrace`: that tool's command line, as `record`, `report` and `export`.

mod text;

use std::ffi::OsString;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use anyhow::{Context, Result};
use rangemark_export::chrome;
use rangemark_trace::timeline::{self, DeviceTracks};
use rangemark_trace::{Kind, Process, Trace};

use crate::input::{Opened, say_notes};
use crate::output::{self, Existing};
use crate::{launch, say, stand_in};

const REFUSED: [(&str, &str); 7] = [
    (
        "-q/--metric-query -k/--metric-sampling --stall-sampling -g/--group -i/--sampling-interval --metric-list \
         --ranks-to-sample --devices-to-sample --idle-sampling --device-id",
        "does not read hardware counters",
    ),
    (
        "--opencl --chrome-sycl-logging --chrome-kmd-logging --separate-tiles --seperate-tiles \
         --kernels-per-tile",
        "traces Level Zero and ITT only, a device as a whole",
    ),
    ("--session --pause --resume --stop", "has no named sessions; see `rangemark pause --help`"),
    ("--device-list", "lists devices with `rangemark doctor`"),
    ("--filter --filter-file --filter-in --filter-out", "takes --include-kernels and --exclude-kernels"),
    ("--system-time --reset-event-on-device", "has none of unitrace's internal options"),
    ("--version", "is not unitrace; see `rangemark --version`"),
];

/// Nothing is buffered, names are always demangled, and a device's tracks are never split by thread.
const IGNORED: &str =
    "--chrome-event-buffer-size= --teardown-on-signal= --demangle --chrome-no-thread-on-device";

/// Run a program with unitrace's flags, and give its tables and files
#[derive(clap::Args)]
#[command(disable_help_flag = true, args_override_self = true)]
#[command(args = stand_in::refused(&REFUSED, 1), args = stand_in::ignored(IGNORED))]
pub struct Args {
    #[command(flatten)]
    reports: Reports,
    #[command(flatten)]
    chrome: Chrome,
    /// Give each device one track, instead of each queue
    #[arg(long)]
    chrome_no_engine_on_device: bool,
    /// Keep only the kernels whose names hold one of these texts
    #[arg(long, value_name = "TEXTS", value_delimiter = ',')]
    include_kernels: Vec<String>,
    /// Leave out the kernels whose names hold one of these texts
    #[arg(long, value_name = "TEXTS", value_delimiter = ',')]
    exclude_kernels: Vec<String>,
    /// Like --include-kernels, from a file
    #[arg(long, value_name = "FILE")]
    include_kernels_file: Option<PathBuf>,
    /// Like --exclude-kernels, from a file
    #[arg(long, value_name = "FILE")]
    exclude_kernels_file: Option<PathBuf>,
    /// Start paused, until __itt_resume
    #[arg(long, alias = "conditional-collection")]
    start_paused: bool,
    /// With 0, report only the program itself
    #[arg(long, value_name = "0|1", default_value_t = 1, value_parser = clap::value_parser!(u8).range(0..=1))]
    follow_child_process: u8,
    /// Write the text to this file, with the pid and rank in its name, instead of stderr
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The folder for the files
    #[arg(long, alias = "result-dir", value_name = "DIR", default_value = ".")]
    output_dir_path: PathBuf,
    /// Print help
    #[arg(long, action = clap::ArgAction::Help)]
    help: Option<bool>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    argv: Vec<OsString>,
}

#[derive(clap::Args)]
struct Reports {
    /// Log each Level Zero call
    #[arg(short, long)]
    call_logging: bool,
    /// Print the time of each Level Zero function
    #[arg(short, long)]
    host_timing: bool,
    /// Print the time of each kernel and copy
    #[arg(short, long)]
    device_timing: bool,
    /// Print how long each waited and ran
    #[arg(short = 's', long)]
    kernel_submission: bool,
    /// Log each kernel and copy
    #[arg(short = 't', long)]
    device_timeline: bool,
    /// Print the time of each oneCCL function
    #[arg(short = 'r', long)]
    ccl_summary_report: bool,
    /// Tell kernels apart by shape, and copies by size
    #[arg(short, long)]
    verbose: bool,
    /// Put the pid in the log of calls
    #[arg(long)]
    pid: bool,
    /// Put the tid in the log of calls
    #[arg(long)]
    tid: bool,
}

/// Each writes PROGRAM.PID.json. Annotations are always in it.
#[derive(clap::Args)]
struct Chrome {
    /// Write a timeline with Level Zero's calls
    #[arg(long)]
    chrome_call_logging: bool,
    /// Write a timeline with kernels and copies
    #[arg(long)]
    chrome_device_logging: bool,
    /// Write a timeline with both, and arrows between them
    #[arg(long, aliases = ["chrome-kernel-timeline", "chrome-device-timeline", "chrome-device-stages"])]
    chrome_kernel_logging: bool,
    /// Write a timeline with ITT tasks
    #[arg(long, visible_aliases = ["chrome-dnn-logging", "chrome-mpi-logging"])]
    chrome_itt_logging: bool,
    /// The same, and have oneCCL make its tasks
    #[arg(long)]
    chrome_ccl_logging: bool,
}

impl Reports {
    fn of_level_zero(&self) -> bool {
        self.call_logging
            || self.host_timing
            || self.device_timing
            || self.kernel_submission
            || self.device_timeline
    }
}

impl Chrome {
    fn has_calls(&self) -> bool {
        self.chrome_call_logging || self.chrome_kernel_logging
    }

    fn has_work(&self) -> bool {
        self.chrome_device_logging || self.chrome_kernel_logging
    }

    fn is_wanted(&self) -> bool {
        self.has_calls() || self.has_work() || self.chrome_itt_logging || self.chrome_ccl_logging
    }
}

pub fn run(mut args: Args) -> Result<ExitCode> {
    for (file, texts) in [
        (&args.include_kernels_file, &mut args.include_kernels),
        (&args.exclude_kernels_file, &mut args.exclude_kernels),
    ] {
        let read = |file: &PathBuf| fs::read_to_string(file).with_context(|| file.display().to_string());
        texts.extend(
            file.as_ref()
                .map(read)
                .transpose()?
                .unwrap_or_default()
                .split([',', '\n'])
                .map(|text| text.trim().into()),
        );
        texts.retain(|text| !text.is_empty());
    }
    if !(args.reports.of_level_zero() || args.reports.ccl_summary_report || args.chrome.is_wanted()) {
        (args.reports.host_timing, args.reports.device_timing) = (true, true);
    }
    let paused = args.start_paused && env::var_os("PTI_ENABLE_COLLECTION").is_none_or(|value| value != "1");
    if args.start_paused {
        say(
            "only __itt_resume and __itt_pause switch collection; changes to PTI_ENABLE_COLLECTION are not followed",
        );
    }
    let wants_ccl = args.reports.ccl_summary_report || args.chrome.chrome_ccl_logging;
    let options = launch::Options {
        level_zero: args.reports.of_level_zero() || args.chrome.has_calls() || args.chrome.has_work(),
        paused,
        default_variables: wants_ccl.then_some(("CCL_ITT_LEVEL", "1")).into_iter().collect(),
        ..Default::default()
    };
    // Tables on stderr need no folder that can be written.
    let has_files = args.chrome.is_wanted() || args.output.is_some();
    let folder = if has_files { args.output_dir_path.clone() } else { env::temp_dir() };
    stand_in::run(options, &args.argv, &folder, |trace| args.convert(&trace))
}

impl Args {
    fn convert(&self, trace: &Trace) -> Result<()> {
        let is_wanted =
            |process: &&Process| self.follow_child_process == 1 || process.parent_pid == std::process::id();
        let mut has_rows = false;
        for process in trace.processes.iter().filter(is_wanted) {
            let mut opened = stand_in::part(&[process])?;
            opened.selection.leave_out(&opened.trace.names, |kind, name| {
                let holds = |texts: &[String]| texts.iter().any(|text| name.text.contains(text));
                let is_included = self.include_kernels.is_empty() || holds(&self.include_kernels);
                kind == Kind::Kernel && (!is_included || holds(&self.exclude_kernels))
            });
            has_rows |= self.write_text(&opened, process)?;
            if self.chrome.is_wanted() {
                self.write_timeline(opened, process)?;
            }
        }
        if !has_rows && self.reports.of_level_zero() {
            say("no Level Zero calls were recorded; `rangemark doctor` shows what is installed");
        }
        Ok(())
    }

    /// `STEM.PID.RANK.EXTENSION`, without the parts that there are not.
    fn file(&self, stem: &Path, process: &Process, extension: Option<&std::ffi::OsStr>) -> PathBuf {
        let mut name = self.output_dir_path.join(stem).into_os_string();
        let ids = [Some(process.pid), process.rank].into_iter().flatten().map(|id| id.to_string().into());
        for part in ids.chain(extension.map(OsString::from)) {
            name.extend([OsString::from("."), part]);
        }
        name.into()
    }

    /// Says whether there was anything to tell.
    fn write_text(&self, opened: &Opened, process: &Process) -> Result<bool> {
        let mut has_rows = false;
        let mut fill = |out: &mut (dyn Write + Send)| {
            let findings;
            (findings, has_rows) = opened.export(|input| text::write(input, &self.reports, out))?;
            out.flush()?;
            say_notes(&findings.notes);
            Ok(())
        };
        match &self.output {
            Some(path) => {
                let path = self.file(&path.with_extension(""), process, path.extension());
                output::write(&path, Existing::Keep, fill)?
                    .inspect(|file| say(format_args!("wrote {}", file.display())));
            }
            None => fill(&mut BufWriter::new(io::stderr()))?,
        }
        Ok(has_rows)
    }

    fn write_timeline(&self, mut opened: Opened, process: &Process) -> Result<()> {
        opened.selection.leave_out(&opened.trace.names, |kind, _| {
            (kind == Kind::Api && !self.chrome.has_calls()) || (kind.is_device() && !self.chrome.has_work())
        });
        let device_tracks =
            if self.chrome_no_engine_on_device { DeviceTracks::Device } else { DeviceTracks::Queue };
        let options = timeline::Options { device_tracks, like_rocprof: false };
        let path = self.file(process.program.replace('/', "_").as_ref(), process, Some("json".as_ref()));
        let fill = |out: &mut (dyn Write + Send)| {
            Ok(opened.export(|input| chrome::write(input, options, out)).map(drop)?)
        };
        output::write(&path, Existing::Keep, fill)?
            .inspect(|file| say(format_args!("wrote {}", file.display())));
        Ok(())
    }
}
