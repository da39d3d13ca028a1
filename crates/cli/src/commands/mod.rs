//! The subcommands. Each module has a clap `Args`, whose doc comment is its help, and a function that runs it.
//!
//! Each module uses only those before it: `completions`, `diff`, `doctor`, `env`, `export`, `import`, `pause`, `record`,
//! `report`, `rocprofv3`, `sdk`, `snapshot`, `stacks`, `top`, `unitrace`, `view`.

mod completions;
mod diff;
mod doctor;
mod env;
mod export;
mod import;
mod pause;
mod record;
mod report;
mod rocprofv3;
mod sdk;
mod snapshot;
mod stacks;
mod top;
mod unitrace;
mod view;

use std::process::ExitCode;

use clap::CommandFactory;

use crate::system::only_on_linux;

/// Record the annotations of Rust, C, C++, Fortran and Python programs, and see where the time went.
#[derive(clap::Parser)]
#[command(name = "rangemark", version, max_term_width = 110)]
pub enum Cli {
    Record(record::Args),
    Env(env::Args),
    Report(report::Args),
    Diff(diff::Args),
    View(view::Args),
    Export(export::Args),
    Top(top::Args),
    Stacks(stacks::Args),
    Snapshot(snapshot::Args),
    /// Stop a running program's recording, until `resume`
    Pause(pause::Args),
    /// Let a paused program record again
    Resume(pause::Args),
    Import(import::Args),
    Sdk(sdk::Args),
    Doctor(doctor::Args),
    Unitrace(unitrace::Args),
    Rocprofv3(rocprofv3::Args),
    Completions(completions::Args),
}

impl Cli {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Record(args) => record::run(args),
            Self::Env(args) => env::run(args),
            Self::Report(args) => report::run(args),
            Self::Diff(args) => diff::run(args),
            Self::View(args) => view::run(args),
            Self::Export(args) => export::run(args),
            Self::Top(args) => top::run(args),
            Self::Stacks(args) => stacks::run(args),
            Self::Snapshot(args) => snapshot::run(args),
            Self::Pause(args) => pause::pause(args),
            Self::Resume(args) => pause::resume(args),
            Self::Import(args) => import::run(args),
            Self::Sdk(args) => sdk::run(args),
            Self::Doctor(args) => doctor::run(args),
            Self::Unitrace(args) => {
                only_on_linux("`rangemark unitrace`")?;
                unitrace::run(args)
            }
            Self::Rocprofv3(args) => {
                only_on_linux("`rangemark rocprofv3`")?;
                rocprofv3::run(args)
            }
            Self::Completions(args) => completions::run(args, Self::command()),
        }
    }
}
