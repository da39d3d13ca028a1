//! `rangemark unitrace`: that tool's command line, as `record`, `report` and `export`.
//!
//! Scripts parse its text, so the layout is unitrace's own.
//!
//! Each module uses only those before it: `flags`, `tables`, `log`.

mod flags;
mod log;
mod tables;
#[cfg(test)]
mod tests;

use std::ffi::{OsStr, OsString};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use anyhow::{Context, Result};
use flags::{ChromeFlags, TextFlags};
use rangemark_export::chrome;
use rangemark_trace::timeline::{self, DeviceTracks};
use rangemark_trace::{Kind, Process, Trace};

use crate::input::Opened;
use crate::launch::LaunchOptions;
use crate::messages::{say, say_notes};
use crate::output::{self, Existing};
use crate::stand_in;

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
    text: TextFlags,
    #[command(flatten)]
    chrome: ChromeFlags,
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

pub fn run(mut args: Args) -> Result<ExitCode> {
    args.include_kernels = kernel_texts(&args.include_kernels, args.include_kernels_file.as_deref())?;
    args.exclude_kernels = kernel_texts(&args.exclude_kernels, args.exclude_kernels_file.as_deref())?;
    if !(args.text.need_level_zero() || args.text.ccl_summary_report || args.chrome.is_wanted()) {
        args.text.host_timing = true;
        args.text.device_timing = true;
    }
    if args.start_paused {
        say(
            "only __itt_resume and __itt_pause switch collection; changes to PTI_ENABLE_COLLECTION are not followed",
        );
    }
    let mut options = LaunchOptions {
        level_zero: args.text.need_level_zero() || args.chrome.has_calls() || args.chrome.has_work(),
        paused: args.start_paused && env::var_os("PTI_ENABLE_COLLECTION").is_none_or(|value| value != "1"),
        ..Default::default()
    };
    if args.text.ccl_summary_report || args.chrome.chrome_ccl_logging {
        options.default_variables.push(("CCL_ITT_LEVEL", "1"));
    }
    // Tables on stderr need no folder that can be written.
    let has_files = args.chrome.is_wanted() || args.output.is_some();
    let folder = if has_files { args.output_dir_path.clone() } else { env::temp_dir() };
    stand_in::run(options, &args.argv, &folder, |trace| args.convert(&trace))
}

/// Those on the command line, and those in the file, where commas or lines part them.
fn kernel_texts(given: &[String], file: Option<&Path>) -> Result<Vec<String>> {
    let mut texts = given.to_vec();
    if let Some(file) = file {
        let list = fs::read_to_string(file).with_context(|| file.display().to_string())?;
        texts.extend(list.split([',', '\n']).map(|text| text.trim().into()));
    }
    texts.retain(|text| !text.is_empty());
    Ok(texts)
}

impl Args {
    /// Each process gets its own text and timeline.
    fn convert(&self, trace: &Trace) -> Result<()> {
        let mut has_rows = false;
        for process in &trace.processes {
            if self.follow_child_process == 0 && process.parent_pid != std::process::id() {
                continue;
            }
            let mut opened = stand_in::part(&[process])?;
            opened.selection.leave_out(&opened.trace.names, |kind, name| {
                kind == Kind::Kernel && !self.wants_kernel(&name.text)
            });
            has_rows |= self.write_text(&opened, process)?;
            if self.chrome.is_wanted() {
                self.write_timeline(opened, process)?;
            }
        }
        if !has_rows && self.text.need_level_zero() {
            say("no Level Zero calls were recorded; `rangemark doctor` shows what is installed");
        }
        Ok(())
    }

    fn wants_kernel(&self, name: &str) -> bool {
        let holds_any = |texts: &[String]| texts.iter().any(|text| name.contains(text));
        let is_included = self.include_kernels.is_empty() || holds_any(&self.include_kernels);
        is_included && !holds_any(&self.exclude_kernels)
    }

    /// `STEM.PID.RANK.EXTENSION`, without the parts that there are not.
    fn path(&self, stem: &Path, process: &Process, extension: Option<&OsStr>) -> PathBuf {
        let mut path = self.output_dir_path.join(stem).into_os_string();
        path.push(format!(".{}", process.pid));
        if let Some(rank) = process.rank {
            path.push(format!(".{rank}"));
        }
        if let Some(extension) = extension {
            path.push(".");
            path.push(extension);
        }
        path.into()
    }

    /// Says whether there was anything to tell.
    fn write_text(&self, opened: &Opened, process: &Process) -> Result<bool> {
        let mut has_rows = false;
        let mut fill = |out: &mut (dyn Write + Send)| {
            let (findings, timings) = opened.read(|input| log::write(input, &self.text, out))?;
            tables::write(&timings, &opened.trace, &self.text, out)?;
            out.flush()?;
            say_notes(&findings.notes);
            has_rows = !timings.is_empty();
            Ok(())
        };
        match &self.output {
            Some(output) => {
                write_file(&self.path(&output.with_extension(""), process, output.extension()), fill)?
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
        let options = timeline::TimelineOptions { device_tracks, like_rocprof: false };
        let path = self.path(process.program.replace('/', "_").as_ref(), process, Some("json".as_ref()));
        write_file(&path, |out| {
            opened.read(|input| chrome::write(input, options, out))?;
            Ok(())
        })
    }
}

fn write_file(path: &Path, fill: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>) -> Result<()> {
    if let Some(file) = output::write(path, Existing::Keep, fill)? {
        say(format_args!("wrote {}", file.display()));
    }
    Ok(())
}
