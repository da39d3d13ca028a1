//! What every subcommand that reads a trace shares: which trace, which part of it, and a progress bar.

mod align;
mod latest;
mod progress;

use std::path::PathBuf;

use anyhow::Result;
use rangemark_trace::stats::{Options, Report, Scope};
use rangemark_trace::text::printable;
use rangemark_trace::{Name, Naming, Reading, Sink, Source, Trace, chunks};

pub use latest::or_latest;
pub use progress::with_progress;

use crate::{bad_usage, say, values};

/// The traces to read, and the part of them.
#[derive(clap::Args)]
#[group(skip)]
pub struct Input {
    /// Trace folders or files, read as one [default: the newest under rangemark-out]
    #[arg(value_name = "TRACE")]
    traces: Vec<PathBuf>,
    #[command(flatten)]
    selection: Selection,
}

impl Input {
    pub fn open(&self) -> Result<Opened> {
        self.selection.open(&or_latest(&self.traces)?, None)
    }

    pub fn open_folded(&self, folding: &Folding) -> Result<Opened> {
        self.selection.open(&or_latest(&self.traces)?, Some(folding))
    }
}

/// Which names share a row.
#[derive(clap::Args)]
#[group(skip)]
pub struct Folding {
    /// Fold the names that match into one row; may be repeated
    #[arg(long, value_name = "GLOB")]
    pub group: Vec<String>,
    /// Keep names apart that differ only in their numbers, even if there are more than 1,000 of them
    #[arg(long)]
    no_fold: bool,
}

/// Which events to read.
#[derive(clap::Args, Default)]
#[group(skip)]
pub struct Selection {
    /// Leave out what ended before this time, counted from the trace's start, such as 1.5s
    #[arg(long, value_name = "TIME", value_parser = values::duration, help_heading = "Selection")]
    from: Option<u64>,
    /// Leave out what began after this time
    #[arg(long, value_name = "TIME", value_parser = values::duration, help_heading = "Selection")]
    to: Option<u64>,
    /// Read only what these globs match by name, domain or module; a leading - excludes
    #[arg(long, value_name = "GLOBS", allow_hyphen_values = true, help_heading = "Selection")]
    pub filter: Option<String>,
    /// Leave out what is shorter than this, such as 10us
    #[arg(long, value_name = "TIME", value_parser = values::duration, help_heading = "Selection")]
    min_duration: Option<u64>,
    /// Shift hosts and ranks so that the first mark, or end of a range, with this name is one moment
    #[arg(long, value_name = "NAME", help_heading = "Selection")]
    align: Option<String>,
    /// Leave out device work that ends before it starts, instead of swapping its times
    #[arg(long, help_heading = "Selection")]
    discard_reversed: bool,
    /// Shorten kernels' names to the bare function, without scope, template arguments or parameters
    #[arg(long, help_heading = "Selection")]
    short_kernel_names: bool,
}

impl Selection {
    /// What it leaves out of any trace.
    pub fn scope(&self) -> Scope {
        let (from_ns, to_ns, min_duration_ns) = (self.from, self.to, self.min_duration);
        Scope { from_ns, to_ns, filter: self.filter.clone(), min_duration_ns, rows_left_out: 0 }
    }

    /// The globs by which the user singles out names, which are then not folded with others.
    pub fn globs(&self, folding: &Folding) -> Vec<String> {
        let filter = self.filter.iter().flat_map(|list| list.split(','));
        let filter = filter.map(|item| item.trim().trim_start_matches('-').trim_start().to_owned());
        filter.chain(folding.group.iter().chain(&self.align).cloned()).collect()
    }

    /// With no `folding`, each name is kept as it is.
    pub fn open(&self, paths: &[PathBuf], folding: Option<&Folding>) -> Result<Opened> {
        if self.from.zip(self.to).is_some_and(|(from, to)| from > to) {
            bad_usage("--from is later than --to");
        }
        let naming = match folding {
            Some(folding) if !folding.no_fold => Naming::Folded(self.globs(folding)),
            _ => Naming::Exact,
        };
        let mut trace = Trace::open_with(paths, &naming)?;
        if self.short_kernel_names {
            shorten_kernel_names(&mut trace);
        }
        if let Some(name) = &self.align {
            align::on(name, &mut trace)?;
        }
        let start_ns = trace.start_ns();
        let selection = rangemark_trace::Selection {
            from_ns: self.from.map(|ns| ns.saturating_add(start_ns)),
            to_ns: self.to.map(|ns| ns.saturating_add(start_ns)),
            filter: self.filter.clone().unwrap_or_default(),
            min_duration_ns: self.min_duration.unwrap_or(0),
            discard_reversed: self.discard_reversed,
            left_out: Vec::new(),
        };
        Ok(Opened { trace, selection, paths: paths.into() })
    }
}

/// The names of calls and copies stay as they are.
pub fn shorten_kernel_names(trace: &mut Trace) {
    let may_be_kernel = |name: &&mut Name| {
        matches!(name.source, Source::Hip | Source::LevelZero)
            && !name.domain.is_empty()
            && !name.text.starts_with("zeCommandList")
    };
    for name in trace.names.iter_mut().filter(may_be_kernel) {
        name.text = rangemark_export::rocprof::bare_kernel_name(&name.text).into();
    }
}

/// A trace, and the part of it that the user asked for.
pub struct Opened {
    pub trace: Trace,
    pub selection: rangemark_trace::Selection,
    pub paths: Vec<PathBuf>,
}

impl Opened {
    /// Feeds the selected events to a sink for each core.
    pub fn read<S: Sink>(&self, new_sink: impl Fn() -> S + Sync) -> Result<Reading<S>> {
        Ok(with_progress(&self.trace, |progress| {
            self.trace.read_with_progress(&self.selection, progress, new_sink)
        })?)
    }

    /// Runs an exporter on the selected events.
    pub fn export<T>(&self, write: impl FnOnce(chunks::Input<'_>) -> T) -> T {
        let Self { trace, selection, .. } = self;
        with_progress(trace, |progress| write(chunks::Input { trace, selection, progress }))
    }

    pub fn report(&self, options: &Options) -> Result<Report> {
        Ok(with_progress(&self.trace, |progress| {
            Report::new(&self.trace, &self.selection, options, progress)
        })?)
    }

    /// The name of the first folder or file.
    pub fn title(&self) -> String {
        let first = self.paths[0].canonicalize().unwrap_or_default();
        first.file_name().map_or("trace".into(), |name| name.to_string_lossy().into_owned())
    }
}

/// Tells of losses and damage on stderr, where the output has no place for them.
pub fn say_notes(notes: &[String]) {
    notes.iter().for_each(|note| say(printable(note)));
}
