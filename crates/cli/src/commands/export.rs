//! `rangemark export`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use rangemark_export::plugin::{self, Plugin};
use rangemark_export::{chrome, folded, jsonl, otf2, parquet, perfetto, rocprof};
use rangemark_trace::Findings;
use rangemark_trace::timeline::{DeviceTracks, TimelineOptions};

use crate::input::{InputArgs, Opened};
use crate::messages::{UsageError, say, say_notes};
use crate::output::{self, Existing, prefixed};
use crate::system::has_extension;

/// Write the events in another tool's format, or feed them to a plugin
#[derive(clap::Args)]
pub struct Args {
    /// The format to write [default: by the extension of -o, or else perfetto]
    #[arg(short, long)]
    format: Option<ExportFormat>,
    /// Feed the events to this library instead; it is given -o
    #[arg(long, value_name = "LIB.so", conflicts_with_all = ["format", "force"])]
    plugin: Option<PathBuf>,
    /// Print the C header for plugins
    #[arg(long, exclusive = true)]
    plugin_header: bool,
    /// The file, a folder for it, or - for stdout; for otf2 and rocprof-*, the start of the files' names
    /// [default: named after the trace]
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    /// Replace what is there, instead of adding _v2 to the name
    #[arg(long)]
    force: bool,
    /// What device work shares a track
    #[arg(long, value_name = "WHAT", default_value = "stream")]
    device_tracks: TracksArg,
    /// Count times from 1970, so that exports made on different hosts share one clock
    #[arg(long)]
    wall_clock: bool,
    #[command(flatten)]
    input: InputArgs,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum ExportFormat {
    /// A timeline for ui.perfetto.dev
    Perfetto,
    /// Chrome's trace event JSON
    Chrome,
    /// The event table, an object a line
    Jsonl,
    /// The event table, for DuckDB, pandas, Dask or Spark
    Parquet,
    /// Stacks and self times, for flame graph tools
    Folded,
    /// An OTF2 archive
    Otf2,
    /// rocprofv3's trace, statistics and agent tables
    RocprofCsv,
    /// rocprofv3's JSON
    RocprofJson,
}

impl ExportFormat {
    fn extension(self) -> &'static str {
        match self {
            Self::Perfetto => "pftrace",
            Self::Chrome | Self::RocprofJson => "json",
            Self::Jsonl => "jsonl",
            Self::Parquet => "parquet",
            Self::Folded => "folded",
            Self::Otf2 => "otf2",
            Self::RocprofCsv => "csv",
        }
    }

    fn is_extension_of(self, path: &Path) -> bool {
        has_extension(path, &[self.extension()])
    }

    /// Whether `-o` may give the start of its files' names, and not a whole name.
    fn takes_prefix(self) -> bool {
        matches!(self, Self::Otf2 | Self::RocprofCsv | Self::RocprofJson)
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum TracksArg {
    /// A HIP stream, or a queue where there are no streams
    Stream,
    /// A hardware queue
    Queue,
    /// A device
    Device,
}

pub fn run(mut args: Args) -> Result<ExitCode> {
    if args.plugin_header {
        output::print(plugin::HEADER)?;
        return Ok(ExitCode::SUCCESS);
    }
    let findings = match &args.plugin {
        Some(path) => args.feed_plugin(path)?,
        None => args.write()?,
    };
    say_notes(&findings.notes);
    Ok(ExitCode::SUCCESS)
}

impl Args {
    fn open(&self) -> Result<Opened> {
        let mut opened = self.input.open()?;
        if self.wall_clock {
            let shift = opened.trace.boot_moment_ns.context("--wall-clock: this trace has no wall time")?;
            for process in &mut opened.trace.processes {
                process.shift_ns = process.shift_ns.saturating_add_unsigned(shift);
            }
            let selection = &mut opened.selection;
            selection.from_ns = selection.from_ns.map(|ns| ns.saturating_add(shift));
            selection.to_ns = selection.to_ns.map(|ns| ns.saturating_add(shift));
        }
        Ok(opened)
    }

    fn feed_plugin(&self, path: &Path) -> Result<Findings> {
        let context = || format!("plugin {}", path.display());
        let plugin = Plugin::load(path).with_context(context)?;
        self.open()?.read(|input| plugin.feed(input, self.output.as_deref())).with_context(context)
    }

    fn write(&mut self) -> Result<Findings> {
        let format = self.format()?;
        if matches!(format, ExportFormat::Perfetto | ExportFormat::Folded) {
            self.input.ask_for_samples();
        }
        let opened = self.open()?;
        let device_tracks = match self.device_tracks {
            TracksArg::Stream => DeviceTracks::Stream,
            TracksArg::Queue => DeviceTracks::Queue,
            TracksArg::Device => DeviceTracks::Device,
        };
        let job = ExportJob {
            path: self.path(format, &opened),
            existing: if self.force { Existing::Replace } else { Existing::Keep },
            options: TimelineOptions { device_tracks, like_rocprof: false },
            format,
            opened,
        };
        let mut findings = Findings::default();
        for file in job.write(&mut findings)? {
            say(format_args!("wrote {}", file.display()));
        }
        Ok(findings)
    }

    fn format(&self) -> Result<ExportFormat> {
        let Some(path) = &self.output else { return Ok(self.format.unwrap_or(ExportFormat::Perfetto)) };
        let by_extension = ExportFormat::value_variants().iter().find(|format| format.is_extension_of(path));
        let format = self.format.or(by_extension.copied()).unwrap_or(ExportFormat::Perfetto);
        match format {
            ExportFormat::Otf2 | ExportFormat::RocprofCsv if path == Path::new("-") => {
                bail!(UsageError::new("this format is several files, and cannot go to stdout"))
            }
            ExportFormat::Perfetto | ExportFormat::Parquet if output::is_terminal(path) => {
                bail!(UsageError::new("this format is binary, and the output is a terminal"))
            }
            _ => Ok(format),
        }
    }

    /// The file, or what the files' names are made from.
    fn path(&self, format: ExportFormat, opened: &Opened) -> PathBuf {
        let given = self.output.clone().unwrap_or_default();
        // A prefix may well be the name of the trace's own folder, so only its form can make it a folder.
        let is_folder = given.to_string_lossy().ends_with(std::path::is_separator)
            || given.file_name().is_none()
            || (given.is_dir() && !format.takes_prefix());
        if !is_folder {
            return given;
        }
        let title = opened.title();
        let title = title.strip_suffix(".rmk").unwrap_or(&title);
        if format.takes_prefix() {
            given.join(title)
        } else {
            given.join(format!("{title}.{}", format.extension()))
        }
    }
}

/// An export with all its choices made.
struct ExportJob {
    opened: Opened,
    format: ExportFormat,
    options: TimelineOptions,
    path: PathBuf,
    existing: Existing,
}

impl ExportJob {
    /// Returns the files to tell the user of, and fills in what the reading found.
    fn write(&self, findings: &mut Findings) -> Result<Vec<PathBuf>> {
        let is_whole_name = self.format.is_extension_of(&self.path) || output::is_stream(&self.path);
        let fill = |folder: &Path| {
            *findings = self.opened.read(|input| match self.format {
                ExportFormat::Otf2 => otf2::write(input, self.options, folder),
                ExportFormat::RocprofCsv => rocprof::csv::write(input, true, folder),
                _ => rocprof::json::write_file(input, folder),
            })?;
            Ok(())
        };
        match self.format {
            ExportFormat::Otf2 => {
                let rename = if is_whole_name { with_extension_of } else { prefixed };
                let possible = otf2::FILES.map(String::from);
                let mut files = output::write_set(&self.path, self.existing, &possible, rename, fill)?;
                // The last is the anchor file, which is the one that readers open.
                Ok(Vec::from_iter(files.pop()))
            }
            ExportFormat::RocprofCsv => {
                let rename = if is_whole_name { prefixed_by_stem } else { prefixed };
                output::write_set(&self.path, self.existing, &rocprof::csv::files(), rename, fill)
            }
            ExportFormat::RocprofJson if !is_whole_name => {
                output::write_set(&self.path, self.existing, &[rocprof::json::FILE.into()], prefixed, fill)
            }
            _ => Ok(Vec::from_iter(self.write_one_file(findings)?)),
        }
    }

    fn write_one_file(&self, findings: &mut Findings) -> Result<Option<PathBuf>> {
        let scratch_folder = if output::is_stream(&self.path) {
            std::env::temp_dir()
        } else {
            output::folder_of(&self.path).into()
        };
        let profile = if self.format == ExportFormat::Folded { self.opened.profile()? } else { None };
        output::write(&self.path, self.existing, |out| {
            *findings = self.opened.read(|input| match self.format {
                ExportFormat::Chrome => chrome::write(input, self.options, out),
                ExportFormat::Jsonl => jsonl::write(input, out),
                ExportFormat::Parquet => parquet::write(input, out),
                ExportFormat::Folded => folded::write(input, profile.as_ref(), out),
                ExportFormat::RocprofJson => rocprof::json::write(input, &scratch_folder, out),
                _ => perfetto::write(input, self.opened.samples.as_ref(), self.options, out),
            })?;
            Ok(())
        })
    }
}

/// `DIR/out.otf2` and `traces.def` make `DIR/out.def`.
fn with_extension_of(base: &Path, name: &str) -> PathBuf {
    base.with_extension(Path::new(name).extension().unwrap_or_default())
}

/// `DIR/out.csv` and `name` make `DIR/out_name`.
fn prefixed_by_stem(base: &Path, name: &str) -> PathBuf {
    prefixed(&base.with_extension(""), name)
}
