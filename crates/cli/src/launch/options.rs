//! What the user asks of a recording, on the command line and in the environment.

use std::fmt::Display;
use std::path::PathBuf;

use rangemark_format::limits;
use rangemark_recorder::settings::{self, Trigger};
use rangemark_recorder::{Level, Settings};
use rangemark_trace::text::printable;

use crate::messages::{UsageError, say};
use crate::system::only_on_linux;

/// What to record, and where.
#[derive(clap::Args, Default)]
#[group(skip)]
pub struct LaunchOptions {
    /// The trace folder; may hold %pid%, %rank%, %host%, %job%, %program% and %time% [default: a new one
    /// under rangemark-out]
    #[arg(short, long, value_name = "DIR")]
    pub output: Option<PathBuf>,
    /// Add to a folder that holds an earlier run
    #[arg(long)]
    pub append: bool,
    /// Also record the work of every GPU runtime that is found: CUDA, HIP and Level Zero
    #[arg(long)]
    pub gpu: bool,
    /// Also record CUDA calls, kernels and copies; needs CUPTI 12 or 13
    #[arg(long)]
    pub cuda: bool,
    /// Time each kernel of a CUDA graph, or each launch of it as a whole, which costs less; implies --cuda
    /// [default: kernels]
    #[arg(long, value_name = "HOW", value_parser = ["kernels", "whole"])]
    pub cuda_graphs: Option<String>,
    /// Record the CUDA calls that launch, wait or allocate, or all of them, which costs more; implies --cuda
    /// [default: work]
    #[arg(long, value_name = "WHICH", value_parser = ["work", "all"])]
    pub cuda_calls: Option<String>,
    /// Also record Level Zero calls, kernels and copies
    #[arg(long)]
    pub level_zero: bool,
    /// Also record HIP and HSA calls, kernels and copies; needs ROCm 7 (not run on hardware)
    #[arg(long)]
    pub hip: bool,
    /// Start paused, until the program or `rangemark resume` resumes
    #[arg(long)]
    pub paused: bool,
    /// Record only what these globs match by name, domain or module; a leading - excludes
    #[arg(long, value_name = "GLOBS", allow_hyphen_values = true, value_parser = parse_filter)]
    pub filter: Option<String>,
    /// Keep only each process's newest events that fit this size, such as 100M
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    pub keep_last: Option<u64>,
    /// With --keep-last, keep those events as a trace of their own when such a range or task ends, as in
    /// 'request>100ms'; may be repeated
    #[arg(long, value_name = "GLOB>TIME")]
    pub snapshot: Vec<String>,
    /// Stop recording a process at this size, and count the rest as lost [default: 8G]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    pub max_size: Option<u64>,
    /// How often to sample stacks in a second, if at all.
    #[arg(skip)]
    pub sample_hz: Option<u32>,
    /// No other rank writes to the folder, so there is none to wait for.
    #[arg(skip)]
    pub is_private: bool,
    /// Variables for the program, unless they are set.
    #[arg(skip)]
    pub default_variables: Vec<(&'static str, &'static str)>,
}

/// Which GPU runtimes to trace.
#[derive(Clone, Copy, Default)]
pub struct GpuRuntimes {
    pub cuda: bool,
    #[allow(dead_code, reason = "only Linux reads it")]
    pub hip: bool,
    pub level_zero: bool,
}

impl LaunchOptions {
    /// Finds the mistakes that clap cannot.
    pub fn check(&self) -> Result<(), UsageError> {
        let for_cuda = self.cuda || self.cuda_graphs.is_some() || self.cuda_calls.is_some();
        if self.gpu || self.hip || self.level_zero || for_cuda {
            only_on_linux("tracing a GPU")?;
        }
        if self.sample_hz.is_some() {
            only_on_linux("--sample")?;
        }
        if self.snapshot.is_empty() {
            return Ok(());
        }
        if let Err(wrong) = Trigger::check_list(self.snapshot.join(",").as_bytes()) {
            let (wrong, choices) = (printable(&String::from_utf8_lossy(wrong)), Trigger::CHOICES);
            return Err(UsageError::new(format_args!(
                "--snapshot cannot use \"{wrong}\"; it takes {choices}, in quotes"
            )));
        }
        match self.keep_last.or(inherited_settings().keep_last) {
            Some(_) => Ok(()),
            None => Err(UsageError::new("--snapshot needs --keep-last, such as --keep-last 50M")),
        }
    }
}

fn parse_size(text: &str) -> Result<u64, &'static str> {
    settings::size(text.as_bytes()).ok_or("expected a size such as 500M or 2G")
}

fn parse_filter(text: &str) -> Result<String, String> {
    if text.len() >= limits::PATH_BYTES {
        return Err(format!("a filter must be under {} bytes", limits::PATH_BYTES));
    }
    Ok(text.into())
}

/// What this process's environment asks for, less any wrong value.
pub fn inherited_settings() -> Settings<'static> {
    Settings::DEFAULT.overlaid(rangemark_recorder::env, drop)
}

/// How much `RANGEMARK_LOG` wants said.
pub fn log_level() -> Level {
    inherited_settings().log
}

/// Says something that `RANGEMARK_LOG=quiet` silences.
pub(super) fn warn(message: impl Display) {
    if log_level() > Level::Quiet {
        say(message);
    }
}
