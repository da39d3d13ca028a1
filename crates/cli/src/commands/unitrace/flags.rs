//! unitrace's flags that ask for logs, tables and timelines.

#[derive(clap::Args)]
pub struct TextFlags {
    /// Log each Level Zero call
    #[arg(short, long)]
    pub call_logging: bool,
    /// Print the time of each Level Zero function
    #[arg(short, long)]
    pub host_timing: bool,
    /// Print the time of each kernel and copy
    #[arg(short, long)]
    pub device_timing: bool,
    /// Print how long each waited and ran
    #[arg(short = 's', long)]
    pub kernel_submission: bool,
    /// Log each kernel and copy
    #[arg(short = 't', long)]
    pub device_timeline: bool,
    /// Print the time of each oneCCL function
    #[arg(short = 'r', long)]
    pub ccl_summary_report: bool,
    /// Tell kernels apart by shape, and copies by size
    #[arg(short, long)]
    pub verbose: bool,
    /// Put the pid in the log of calls
    #[arg(long)]
    pub pid: bool,
    /// Put the tid in the log of calls
    #[arg(long)]
    pub tid: bool,
}

/// Each writes PROGRAM.PID.json. Annotations are always in it.
#[derive(clap::Args)]
pub struct ChromeFlags {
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
    pub chrome_ccl_logging: bool,
}

impl TextFlags {
    pub fn need_level_zero(&self) -> bool {
        self.call_logging
            || self.host_timing
            || self.device_timing
            || self.kernel_submission
            || self.device_timeline
    }
}

impl ChromeFlags {
    pub fn has_calls(&self) -> bool {
        self.chrome_call_logging || self.chrome_kernel_logging
    }

    pub fn has_work(&self) -> bool {
        self.chrome_device_logging || self.chrome_kernel_logging
    }

    pub fn is_wanted(&self) -> bool {
        self.has_calls() || self.has_work() || self.chrome_itt_logging || self.chrome_ccl_logging
    }
}
