//! The arguments that choose traces, and a part of them.

use std::path::PathBuf;

use anyhow::{Result, bail};
use rangemark_analysis::Scope;
use rangemark_analysis::align::Alignment;
use rangemark_analysis::profile::Samples;
use rangemark_trace::text::units;
use rangemark_trace::{Naming, Selection, Trace};

use super::latest::or_latest;
use super::opened::{Opened, shorten_kernel_names};
use crate::messages::{UsageError, say};
use crate::values;

/// The traces to read, and the part of them.
#[derive(clap::Args)]
#[group(skip)]
pub struct InputArgs {
    /// Trace folders or files, read as one [default: the newest under rangemark-out]
    #[arg(value_name = "TRACE")]
    traces: Vec<PathBuf>,
    #[command(flatten)]
    selection: SelectionArgs,
}

impl InputArgs {
    /// Has the stack samples read too, if the trace has any.
    pub fn ask_for_samples(&mut self) {
        self.selection.with_samples = true;
    }

    /// Decides now which trace is the newest, for a reader that opens it again.
    pub fn settle_traces(&mut self) -> Result<()> {
        self.traces = or_latest(&self.traces)?;
        Ok(())
    }

    /// Keeps each name as it is.
    pub fn open(&self) -> Result<Opened> {
        self.selection.open(&or_latest(&self.traces)?, &Naming::Exact)
    }

    pub fn open_folded(&self, folding: &FoldingArgs) -> Result<Opened> {
        self.selection.open_folded(&or_latest(&self.traces)?, folding)
    }
}

/// Which names share a row.
#[derive(clap::Args)]
#[group(skip)]
pub struct FoldingArgs {
    /// Fold the names that match into one row; may be repeated
    #[arg(long, value_name = "GLOB")]
    pub group: Vec<String>,
    /// Keep names apart that differ only in their numbers, even if there are more than 1,000 of them
    #[arg(long)]
    no_fold: bool,
}

/// Which events to read.
#[derive(clap::Args)]
#[group(skip)]
pub struct SelectionArgs {
    /// Leave out what ended before this time: 1.5s counts from the trace's start, and -5s from its end
    #[arg(long, value_name = "TIME", value_parser = values::moment, allow_hyphen_values = true)]
    #[arg(help_heading = "Selection")]
    from: Option<i128>,
    /// Leave out what began after this time
    #[arg(long, value_name = "TIME", value_parser = values::moment, allow_hyphen_values = true)]
    #[arg(help_heading = "Selection")]
    to: Option<i128>,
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
    #[arg(skip)]
    with_samples: bool,
}

impl SelectionArgs {
    /// What it leaves out of any trace.
    pub fn scope(&self) -> Scope {
        Scope {
            from_ns: self.from,
            to_ns: self.to,
            filter: self.filter.clone(),
            min_duration_ns: self.min_duration,
        }
    }

    /// The globs by which the user singles out names, which are then not folded with others.
    pub fn singled_out(&self, folding: &FoldingArgs) -> Vec<String> {
        let mut globs = folding.group.clone();
        globs.extend(self.align.clone());
        if let Some(filter) = &self.filter {
            for item in filter.split(',') {
                globs.push(item.trim().trim_start_matches('-').trim_start().into());
            }
        }
        globs
    }

    pub fn open_folded(&self, paths: &[PathBuf], folding: &FoldingArgs) -> Result<Opened> {
        let naming = if folding.no_fold { Naming::Exact } else { Naming::Folded(self.singled_out(folding)) };
        self.open(paths, &naming)
    }

    fn open(&self, paths: &[PathBuf], naming: &Naming) -> Result<Opened> {
        if matches!((self.from, self.to), (Some(from), Some(to)) if from > to && (from < 0) == (to < 0)) {
            bail!(UsageError::new("--from is later than --to"));
        }
        let mut opened = Opened::whole(Trace::open_with(paths, naming)?, paths.into());
        if self.with_samples {
            opened.samples = Samples::attach(&mut opened.trace);
        }
        if self.short_kernel_names {
            shorten_kernel_names(&mut opened.trace);
        }
        if let Some(name) = &self.align {
            let alignment = opened.read(|input| Alignment::find(input, name))?;
            let unmoved = alignment.apply(&mut opened.trace);
            if unmoved > 0 {
                let processes = units::counted(unmoved, "process");
                say(format_args!("--align: left {processes} unmoved, on hosts with no {name:?}"));
            }
        }
        let (start_ns, end_ns) = (opened.trace.start_ns(), opened.trace.end_ns());
        let on_clock = |moment: i128| match u64::try_from(moment) {
            Ok(ns) => start_ns.saturating_add(ns),
            Err(_) => end_ns.saturating_sub(moment.unsigned_abs() as u64),
        };
        let (from_ns, to_ns) = (self.from.map(on_clock), self.to.map(on_clock));
        if from_ns.unwrap_or(0) > to_ns.unwrap_or(u64::MAX) {
            bail!("--from is later than --to in this trace, which lasts {}", units::time(end_ns - start_ns));
        }
        opened.selection = Selection {
            from_ns,
            to_ns,
            filter: self.filter.clone().unwrap_or_default(),
            min_duration_ns: self.min_duration.unwrap_or(0),
            discard_reversed: self.discard_reversed,
            ..Selection::default()
        };
        Ok(opened)
    }
}
