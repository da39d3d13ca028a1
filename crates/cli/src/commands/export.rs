//! `rangemark export`.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::ValueEnum;
use rangemark_export::plugin::{self, Plugin};
use rangemark_export::{chrome, folded, jsonl, otf2, parquet, perfetto, rocprof};
use rangemark_trace::Findings;
use rangemark_trace::timeline::{DeviceTracks, Options};

use crate::input::{Input, Opened, say_notes};
use crate::output::{self, Existing, prefixed};
use crate::{bad_usage, say};

/// Write the events in another tool's format, or feed them to a plugin
#[derive(clap::Args)]
pub struct Args {
    /// The format to write [default: by the extension of -o, or else perfetto]
    #[arg(short, long)]
    format: Option<Format>,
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
    device_tracks: Tracks,
    /// Count times from 1970, so that exports made on different hosts share one clock
    #[arg(long)]
    wall_clock: bool,
    #[command(flatten)]
    input: Input,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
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

impl Format {
    fn extension(self) -> &'static str {
        ["pftrace", "json", "jsonl", "parquet", "folded", "otf2", "csv", "json"][self as usize]
    }

    fn matches(self, path: &Path) -> bool {
        path.extension().is_some_and(|extension| extension == self.extension())
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum Tracks {
    /// A HIP stream, or a queue where there are no streams
    Stream,
    /// A hardware queue
    Queue,
    /// A device
    Device,
}

pub fn run(args: Args) -> Result<ExitCode> {
    if args.plugin_header {
        return output::print(plugin::HEADER).map(|()| ExitCode::SUCCESS);
    }
    let findings = match &args.plugin {
        Some(path) => {
            let context = || format!("plugin {}", path.display());
            let plugin = Plugin::load(path).with_context(context)?;
            args.open()?.export(|input| plugin.feed(input, args.output.as_deref())).with_context(context)?
        }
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
            for bound in [&mut opened.selection.from_ns, &mut opened.selection.to_ns].into_iter().flatten() {
                *bound = bound.saturating_add(shift);
            }
        }
        Ok(opened)
    }

    fn format(&self) -> Format {
        let by_name =
            |path: &PathBuf| Format::value_variants().iter().copied().find(|format| format.matches(path));
        let format = self.format.or_else(|| by_name(self.output.as_ref()?)).unwrap_or(Format::Perfetto);
        match format {
            Format::Otf2 | Format::RocprofCsv if self.output.as_deref() == Some("-".as_ref()) => {
                bad_usage("this format is several files, and cannot go to stdout")
            }
            Format::Perfetto | Format::Parquet if self.output.as_deref().is_some_and(output::is_terminal) => {
                bad_usage("this format is binary, and the output is a terminal")
            }
            _ => format,
        }
    }

    /// The file, or what the files' names are made from.
    fn path(&self, format: Format, opened: &Opened) -> PathBuf {
        let is_folder = |path: &Path| {
            // The prefix of a set may well be the name of the trace's own folder.
            let is_prefix = matches!(format, Format::Otf2 | Format::RocprofCsv | Format::RocprofJson);
            path.as_os_str().as_bytes().ends_with(b"/")
                || path.file_name().is_none()
                || (path.is_dir() && !is_prefix)
        };
        let folder = match self.output.as_deref() {
            Some(path) if !is_folder(path) => return path.into(),
            folder => folder.unwrap_or("".as_ref()),
        };
        let title = opened.title();
        let title = title.strip_suffix(".rmk").unwrap_or(&title);
        match format {
            Format::Otf2 | Format::RocprofCsv | Format::RocprofJson => folder.join(title),
            _ => folder.join(format!("{title}.{}", format.extension())),
        }
    }

    fn write(&self) -> Result<Findings> {
        let (format, opened) = (self.format(), self.open()?);
        let path = self.path(format, &opened);
        let existing = if self.force { Existing::Replace } else { Existing::Keep };
        let device_tracks =
            [DeviceTracks::Stream, DeviceTracks::Queue, DeviceTracks::Device][self.device_tracks as usize];
        let options = Options { device_tracks, like_rocprof: false };
        let is_exact = format.matches(&path) || output::is_stream(&path);
        let mut findings = Findings::default();
        let mut keep = |found: io::Result<Findings>| Ok(found.map(|found| findings = found)?);
        let written = match format {
            Format::Otf2 => {
                let rename = |base: &Path, name: &str| match is_exact {
                    true => base.with_extension(Path::new(name).extension().unwrap_or_default()),
                    false => prefixed(base, name),
                };
                let fill = |folder: &Path| keep(opened.export(|input| otf2::write(input, options, folder)));
                let mut files =
                    output::write_set(&path, existing, &otf2::FILES.map(String::from), rename, fill)?;
                files.pop().into_iter().collect()
            }
            Format::RocprofCsv => {
                let rename = |base: &Path, name: &str| match is_exact {
                    true => prefixed(&base.with_extension(""), name),
                    false => prefixed(base, name),
                };
                let fill =
                    |folder: &Path| keep(opened.export(|input| rocprof::csv::write(input, true, folder)));
                output::write_set(&path, existing, &rocprof::csv::files(), rename, fill)?
            }
            Format::RocprofJson if !is_exact => {
                let fill =
                    |folder: &Path| keep(opened.export(|input| rocprof::json::write_file(input, folder)));
                output::write_set(&path, existing, &[rocprof::json::FILE.into()], prefixed, fill)?
            }
            _ => {
                let scratch = if output::is_stream(&path) {
                    std::env::temp_dir()
                } else {
                    output::folder_of(&path).into()
                };
                let file = output::write(&path, existing, |out| {
                    keep(opened.export(|input| match format {
                        Format::Chrome => chrome::write(input, options, out),
                        Format::Jsonl => jsonl::write(input, out),
                        Format::Parquet => parquet::write(input, out),
                        Format::Folded => folded::write(input, out),
                        Format::RocprofJson => rocprof::json::write(input, &scratch, out),
                        _ => perfetto::write(input, options, out),
                    }))
                })?;
                file.into_iter().collect()
            }
        };
        written.iter().for_each(|file| say(format_args!("wrote {}", file.display())));
        Ok(findings)
    }
}
