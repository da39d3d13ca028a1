//! rocprofv3's flags that may be followed by `true` or `false`, and which events they ask for.

use clap::builder::BoolishValueParser;
use clap::{Arg, ArgMatches, Command};
use rangemark_export::rocprof;
use rangemark_trace::{Kind, Name, Source};

fn switch(name: &'static str, help: &'static str) -> Arg {
    Arg::new(name)
        .long(name)
        .help(help)
        .value_name("BOOL")
        .num_args(0..=1)
        .default_missing_value("true")
        .value_parser(BoolishValueParser::new())
        .hide_possible_values(true)
}

fn all_switches() -> Vec<Arg> {
    vec![
        switch("marker-trace", "Trace roctx, and rangemark's, ITT and NVTX annotations"),
        switch("kernel-trace", "Trace kernels"),
        switch("memory-copy-trace", "Trace copies"),
        switch("hip-trace", "Trace HIP calls"),
        switch("hip-runtime-trace", "Trace the calls of HIP's runtime"),
        switch("hip-compiler-trace", "Trace the calls that HIP's compiler adds"),
        switch("hsa-trace", "Trace HSA calls"),
        switch("hsa-core-trace", "Trace HSA's core calls"),
        switch("hsa-amd-trace", "Trace the calls of AMD's HSA extension"),
        switch("hsa-image-trace", "Trace the calls of HSA's image extension"),
        switch("hsa-finalizer-trace", "Trace the calls of HSA's finalizer extension"),
        switch("runtime-trace", "Trace markers, HIP's runtime, kernels and copies").short('r'),
        switch("sys-trace", "Trace all of these").short('s'),
        switch("stats", "Write the CSV files of statistics too"),
        switch("summary", "Print rangemark's summary on stderr").short('S'),
        switch("truncate-kernels", "Shorten kernels' names to the bare function").short('T'),
        switch("mangled-kernels", "Leave kernels' names mangled").short('M'),
        switch("selected-regions", "Start paused, until roctxProfilerResume"),
        switch("group-by-queue", "Give each queue a track, instead of each stream"),
    ]
}

/// Those that are on.
pub struct Switches(Vec<clap::Id>);

impl clap::FromArgMatches for Switches {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut on = Vec::new();
        for switch in all_switches() {
            if matches.get_one(switch.get_id().as_str()) == Some(&true) {
                on.push(switch.get_id().clone());
            }
        }
        Ok(Self(on))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

impl clap::Args for Switches {
    fn augment_args(command: Command) -> Command {
        command.args(all_switches())
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl Switches {
    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|id| id == name)
    }

    /// Whether they ask for anything that only the HIP tool can trace.
    pub fn need_hip(&self) -> bool {
        self.0.iter().any(|id| id.as_str().ends_with("-trace") && id != "marker-trace")
    }

    pub fn wants(&self, kind: Kind, name: &Name) -> bool {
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
