//! `rangemark stacks`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use rangemark_analysis::stacks::Stacks;
use rangemark_trace::text::Style;
use rangemark_trace::{Naming, Trace};

use crate::input::{Opened, or_latest};
use crate::values::TextOrJson;
use crate::{output, system};

/// Show the open ranges and tasks, and the kernels that have not ended, now or when the process died
#[derive(clap::Args)]
pub struct Args {
    /// Trace folders or files [default: the newest default folder]
    #[arg(value_name = "TRACE")]
    traces: Vec<PathBuf>,
    /// How to print them
    #[arg(long, value_enum, default_value = "text")]
    format: TextOrJson,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let paths = or_latest(&args.traces)?;
    let mut trace = Trace::open_with(&paths, &Naming::InDetails)?;
    let now_unix_ns = system::unix_ns();
    trace.keep_recent();
    let stacks = Opened::whole(trace, paths).read(|input| Stacks::read(input, now_unix_ns))?;
    match args.format {
        TextOrJson::Text => output::print_styled(|out| stacks.write_text(Style::stdout(), out))?,
        TextOrJson::Json => output::print_data(|out| stacks.write_json(out))?,
    }
    Ok(ExitCode::SUCCESS)
}
