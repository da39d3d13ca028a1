//! `rangemark top`.
//!
//! Each module uses only those before it: `watch`, `screen`.

mod screen;
mod watch;

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::builder::TypedValueParser;
use rangemark_analysis::live::{FrameOptions, LiveColumn};
use rangemark_trace::text::Style;

use crate::input::or_latest;
use crate::{output, values};
use watch::Watch;

/// Watch a running job: its calls, times, counters and GPUs over the last seconds, and what it is inside now
#[derive(clap::Args)]
pub struct Args {
    /// Trace folders or files [default: the newest default folder]
    #[arg(value_name = "TRACE")]
    traces: Vec<PathBuf>,
    /// Print one frame and end, as it also does if the output is no terminal
    #[arg(long)]
    once: bool,
    /// The column to sort by
    #[arg(long, value_name = "COLUMN", default_value = "busy", value_parser = sort_parser())]
    sort: LiveColumn,
    /// Show only what these globs match by name or domain; a leading - excludes
    #[arg(long, value_name = "GLOBS", allow_hyphen_values = true)]
    filter: Option<String>,
}

fn sort_parser() -> impl TypedValueParser<Value = LiveColumn> {
    values::one_of(LiveColumn::ALL.map(|column| (column.word(), column)).into())
}

pub fn run(args: Args) -> Result<ExitCode> {
    let options = FrameOptions { sort: args.sort, filter: args.filter.unwrap_or_default() };
    let watch = Watch::start(or_latest(&args.traces)?, options)?;
    if !args.once && io::stdout().is_terminal() {
        screen::run(watch)?;
        return Ok(ExitCode::SUCCESS);
    }
    let frame = watch.frame();
    output::print_styled(|out| {
        writeln!(out, "{}", frame.header.join("\n"))?;
        for table in frame.names.iter().chain(&frame.others) {
            writeln!(out)?;
            table.write(Style::stdout(), out)?;
        }
        Ok(())
    })?;
    Ok(ExitCode::SUCCESS)
}
