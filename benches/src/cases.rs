//! Every case, and how to run one. `benches/run` builds the libraries that they load.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use crate::tracy_viewer;

#[derive(Clone, Copy)]
pub struct Case {
    pub name: &'static str,
    program: &'static str,
    argument: &'static str,
    /// Whether each core has a thread that makes the pairs.
    is_on_all_cores: bool,
    /// Values that end in `.so` are libraries in the folder `RANGEMARK_BENCH_LIBRARIES`.
    variables: &'static [(&'static str, &'static str)],
    /// How many pairs take some tens of milliseconds.
    pub pairs: u64,
}

const fn case(
    name: &'static str,
    program: &'static str,
    argument: &'static str,
    variables: &'static [(&'static str, &'static str)],
) -> Case {
    Case { name, program, argument, is_on_all_cores: false, variables, pairs: 2_000_000 }
}

const RECORD: &[(&str, &str)] = &[("RANGEMARK", "record")];
const FLIGHT: &[(&str, &str)] = &[("RANGEMARK", "record"), ("RANGEMARK_KEEP_LAST", "16M")];
const TRIGGER: &[(&str, &str)] = &[FLIGHT[0], FLIGHT[1], ("RANGEMARK_SNAPSHOT", "step>10s")];
const PAUSED: &[(&str, &str)] = &[("RANGEMARK", "record,paused")];
const COLLECTOR: &[(&str, &str)] = &[("INTEL_LIBITTNOTIFY64", "librangemark_collector.so")];
const REFERENCE: &[(&str, &str)] = &[("INTEL_LIBITTNOTIFY64", "libreference.so")];
const IDLE_TOOL: &[(&str, &str)] = &[("INTEL_LIBITTNOTIFY64", "libidle.so")];
/// By default hotpath serves its figures on a port of loopback.
const NO_SERVER: &[(&str, &str)] = &[("HOTPATH_METRICS_SERVER_OFF", "true")];

pub const CASES: &[Case] = &[
    case("floor", "ours", "floor", &[]),
    Case { is_on_all_cores: true, ..case("floor, all cores", "ours", "floor", &[]) },
    case("off, function", "ours", "function", &[]),
    case("off, macro", "ours", "macro", &[]),
    case(
        "filtered out, #[traced]",
        "ours",
        "traced",
        &[("RANGEMARK", "record"), ("RANGEMARK_FILTER", "-step")],
    ),
    case("recording, macro", "ours", "macro", RECORD),
    case("recording, function", "ours", "function", RECORD),
    case("recording, #[traced]", "ours", "traced", RECORD),
    Case { is_on_all_cores: true, ..case("recording, all cores", "ours", "macro", RECORD) },
    case("recording, 1,000 names", "ours", "names", RECORD),
    Case { pairs: 100_000, ..case("recording, 100,000 new names", "ours", "new names", RECORD) },
    Case { pairs: 1_000_000, ..case("recording, 1 million new names", "ours", "new names", RECORD) },
    case("recording, oldest first of 30", "ours", "30 open", RECORD),
    case("recording, oldest first of 3,000", "ours", "3,000 open", RECORD),
    case("recording, two arguments", "ours", "arguments", RECORD),
    case("recording, task", "ours", "task", RECORD),
    case("flight recorder", "ours", "macro", FLIGHT),
    Case { pairs: 1_000_000, ..case("flight recorder, new names", "ours", "new names", FLIGHT) },
    case("services: off, link", "ours", "link", &[]),
    case("services: link", "ours", "link", RECORD),
    case("services: task", "ours", "task", RECORD),
    case("services: link, entered", "ours", "entered link", RECORD),
    case("services: task, entered", "ours", "entered task", RECORD),
    case("services: paused, macro", "ours", "macro", PAUSED),
    case("services: paused, function", "ours", "function", PAUSED),
    case("services: paused, two arguments", "ours", "arguments", PAUSED),
    case("services: paused, task", "ours", "task", PAUSED),
    case("services: flight recorder", "ours", "macro", FLIGHT),
    case("services: flight recorder with a trigger", "ours", "macro", TRIGGER),
    case("collector, ITT", "foreign", "itt", COLLECTOR),
    case("collector, ittapi crate with text", "foreign", "ittapi", COLLECTOR),
    Case {
        pairs: 1_000_000,
        ..case("collector, ittapi, new names", "foreign", "ittapi, new names", COLLECTOR)
    },
    case("collector, roctx", "foreign", "roctx", COLLECTOR),
    Case {
        pairs: 1_000_000,
        ..case("collector, roctx, new names", "foreign", "roctx, new names", COLLECTOR)
    },
    case("collector, NVTX", "foreign", "nvtx", COLLECTOR),
    case("idle ITT tool, macro", "ours", "macro", IDLE_TOOL),
    case("idle ITT tool, function", "ours", "function", IDLE_TOOL),
    case("idle ITT tool, ittapi", "foreign", "itt", IDLE_TOOL),
    case("tracy-client", "tracy", "", &[]),
    Case { pairs: 1_000_000, ..case("measureme", "peers", "measureme", &[]) },
    Case { pairs: 1_000_000, ..case("puffin", "peers", "puffin", &[]) },
    Case { pairs: 1_000_000, ..case("hotpath", "peers", "hotpath", NO_SERVER) },
    Case { pairs: 1_000_000, ..case("fastrace", "peers", "fastrace", &[]) },
    Case { pairs: 100_000, ..case("tracing-chrome", "peers", "tracing-chrome", &[]) },
    Case { pairs: 100_000, ..case("Intel's reference collector", "foreign", "itt", REFERENCE) },
];

impl Case {
    pub fn threads(&self) -> usize {
        if self.is_on_all_cores { std::thread::available_parallelism().map_or(1, usize::from) } else { 1 }
    }

    /// Nanoseconds of wall time and of CPU time for that many pairs on each thread.
    pub fn measure(&self, programs: &Path, pairs: u64) -> [u64; 2] {
        let libraries =
            PathBuf::from(env::var_os("RANGEMARK_BENCH_LIBRARIES").expect("start this through benches/run"));
        let scratch = env::temp_dir().join(format!("rangemark-bench-{}", std::process::id()));
        fs::create_dir(&scratch).expect("a scratch folder");
        let mut command = Command::new(programs.join(self.program));
        command.args([self.argument, &pairs.to_string(), &self.threads().to_string()]).current_dir(&scratch);
        command
            .env_clear()
            .env("RANGEMARK_LOG", "warn")
            .env("INTEL_LIBITTNOTIFY_LOG_DIR", &scratch)
            .stderr(Stdio::inherit());
        for &(name, value) in self.variables {
            command.env(name, if value.ends_with(".so") { libraries.join(value) } else { value.into() });
        }
        let output = std::thread::scope(|scope| {
            if self.program == "tracy" {
                let port = tracy_viewer::free_port();
                command.env("TRACY_PORT", port.to_string());
                scope.spawn(move || tracy_viewer::drain(port));
            }
            command.output().expect("a contender")
        });
        fs::remove_dir_all(&scratch).expect("the scratch folder");
        assert!(output.status.success(), "{}: {}", self.name, output.status);
        let text = String::from_utf8_lossy(&output.stdout);
        let mut figures = text
            .lines()
            .last()
            .unwrap_or_default()
            .split(' ')
            .map(|figure| figure.parse().expect("nanoseconds"));
        [(); 2].map(|()| figures.next().expect("two figures"))
    }
}
