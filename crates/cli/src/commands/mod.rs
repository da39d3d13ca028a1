//! The subcommands. Each module has a clap `Args`, whose doc comment is its help, and
//! `fn run(Args) -> anyhow::Result<ExitCode>`.

mod completions;
mod diff;
mod doctor;
mod env;
mod export;
mod import;
mod pause;
mod record;
mod report;
mod resume;
mod rocprofv3;
mod stacks;
mod unitrace;
mod view;

use std::process::ExitCode;

macro_rules! subcommands {
    ($($variant:ident => $module:ident,)*) => {
        #[derive(clap::Subcommand)]
        pub enum Command {
            $($variant($module::Args),)*
        }

        impl Command {
            pub fn run(self) -> anyhow::Result<ExitCode> {
                match self {
                    $(Self::$variant(args) => $module::run(args),)*
                }
            }
        }
    };
}

subcommands! {
    Record => record,
    Env => env,
    Report => report,
    Diff => diff,
    View => view,
    Export => export,
    Stacks => stacks,
    Pause => pause,
    Resume => resume,
    Import => import,
    Doctor => doctor,
    Unitrace => unitrace,
    Rocprofv3 => rocprofv3,
    Completions => completions,
}
