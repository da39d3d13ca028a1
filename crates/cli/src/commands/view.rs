//! `rangemark view`.

use std::env;
use std::fs::File;
use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use rangemark_export::perfetto;
use rangemark_trace::{lock, timeline};
use rangemark_viewer::{PerfettoUi, Server};

use crate::input::{InputArgs, Opened};
use crate::messages::{say, say_notes};
use crate::{output, sys, system};

const HOSTED_PERFETTO: &str = "https://ui.perfetto.dev";
/// Perfetto keeps a trace in the browser's memory, several times over.
const COMFORTABLE_BYTES: u64 = 500_000_000;

/// Open the timeline in a browser
#[derive(clap::Args)]
pub struct Args {
    /// Open it in Perfetto, whose code the browser loads from ui.perfetto.dev
    #[arg(long)]
    perfetto: bool,
    /// Open it in this Perfetto: its address, or a folder with a copy of its UI
    #[arg(long, value_name = "URL|DIR")]
    ui: Option<String>,
    /// The port to listen on, at 127.0.0.1 [default: any free one]
    #[arg(long)]
    port: Option<u16>,
    /// Print the address, and start no browser
    #[arg(long)]
    no_open: bool,
    #[command(flatten)]
    input: InputArgs,
}

pub fn run(mut args: Args) -> Result<ExitCode> {
    let ui = args.ui.as_deref().or(args.perfetto.then_some(HOSTED_PERFETTO));
    let ui = ui.map(PerfettoUi::parse).transpose().context("--ui")?;
    args.input.ask_for_samples();
    args.input.settle_traces()?;
    let opened = args.input.open()?;
    let mut server = Server::listen(args.port.unwrap_or(0))?;
    match ui {
        None => {
            announce(&mut server, args.no_open)?;
            server.serve_timeline(opened.into(), Box::new(move || Ok(args.input.open()?.into())))?;
        }
        Some(ui) => {
            let trace = write_perfetto(&opened)
                .with_context(|| format!("cannot write to {}", env::temp_dir().display()))?;
            if trace.metadata()?.len() > COMFORTABLE_BYTES {
                say(
                    "this may be more than Perfetto can hold; --from, --to, --filter and --min-duration cut it down",
                );
            }
            announce(&mut server, args.no_open)?;
            server.serve_perfetto(&ui, &opened.title(), trace)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn announce(server: &mut Server, no_open: bool) -> Result<()> {
    output::print(&format!("{}\n", server.url()))?;
    if no_open || !open_browser(server) {
        let (port, host) = (server.port(), system::host_name());
        say(format_args!(
            "open that address. From another machine, first run there: ssh -N -L {port}:127.0.0.1:{port} {host}"
        ));
    } else {
        say("if no page appears, open that address");
    }
    say("serving until Ctrl-C");
    Ok(())
}

/// Writes the timeline into a temporary file that has no name.
fn write_perfetto(opened: &Opened) -> io::Result<File> {
    let file = Mutex::new(tempfile::tempfile()?);
    let deliver = |chunk: Vec<u8>| lock(&file).write_all(&chunk);
    let findings = opened.read(|input| {
        perfetto::encode(input, opened.samples.as_ref(), timeline::TimelineOptions::default(), &deliver)
    })?;
    say_notes(&findings.notes);
    Ok(file.into_inner().unwrap_or_else(PoisonError::into_inner))
}

/// Over ssh a browser would start on the wrong machine, unless `BROWSER` says how to reach the right one.
fn open_browser(server: &mut Server) -> bool {
    let browsers = env::var_os("BROWSER").unwrap_or_default();
    if browsers.is_empty() && !sys::has_desktop() {
        return false;
    }
    let Ok(url) = server.public_url() else { return false };
    if browsers.is_empty() {
        return open::that_detached(url).is_ok();
    }
    env::split_paths(&browsers).any(|browser| open::with_detached(&url, browser.to_string_lossy()).is_ok())
}
