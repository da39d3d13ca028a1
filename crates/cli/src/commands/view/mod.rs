//! `rangemark view`.

mod server;

use std::env;
use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, ensure};
use rangemark_trace::{perfetto, timeline};
use serde_json::json;

use crate::input::{Input, Opened, say_notes};
use crate::{output, say};
use server::{Server, Site};

/// Perfetto keeps a trace in the browser's memory, several times over.
const COMFORTABLE_BYTES: u64 = 500_000_000;

/// Open the timeline in Perfetto, in a browser
#[derive(clap::Args)]
pub struct Args {
    /// Perfetto's UI: its address, or a folder with a copy of it
    #[arg(long, value_name = "URL|DIR", default_value = "https://ui.perfetto.dev")]
    ui: String,
    /// The port to listen on, at 127.0.0.1 [default: any free one]
    #[arg(long)]
    port: Option<u16>,
    /// Print the address, and start no browser
    #[arg(long)]
    no_open: bool,
    #[command(flatten)]
    input: Input,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let is_address = args.ui.starts_with("https://") || args.ui.starts_with("http://");
    let ui_folder = (!is_address).then(|| PathBuf::from(&args.ui));
    if let Some(folder) = &ui_folder {
        ensure!(
            folder.join("index.html").is_file(),
            "--ui: {} has no index.html, and is no http(s) address",
            args.ui
        );
    }
    let opened = args.input.open()?;
    let server = Server::listen(args.port.unwrap_or(0))?;
    let trace =
        tempfile::tempfile().with_context(|| format!("cannot write to {}", env::temp_dir().display()))?;
    write_perfetto(&opened, &trace)
        .with_context(|| format!("cannot write to {}", env::temp_dir().display()))?;
    if trace.metadata()?.len() > COMFORTABLE_BYTES {
        say(
            "this may be more than a browser can hold; --from, --to, --filter and --min-duration cut it down",
        );
    }

    let (url, port) = (server.url(), server.port());
    output::print(&format!("{url}\n"))?;
    if args.no_open || !open_browser(&url) {
        let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
        say(format_args!(
            "open that address. From another machine, first run there: ssh -N -L {port}:127.0.0.1:{port} {host}"
        ));
    }
    if is_address {
        say("offline, give --ui a folder with Perfetto's UI, or use `rangemark report --format html`");
    }
    say("serving until Ctrl-C");
    let settings =
        json!({ "ui": if is_address { &args.ui } else { "ui/" }, "title": opened.title() }).to_string();
    server.serve(&Site { settings, trace, ui_folder });
    Ok(ExitCode::SUCCESS)
}

fn write_perfetto(opened: &Opened, file: &File) -> io::Result<()> {
    let file = Mutex::new(file);
    let deliver = |chunk: Vec<u8>| file.lock().unwrap_or_else(PoisonError::into_inner).write_all(&chunk);
    let findings = opened.export(|input| perfetto::write(input, timeline::Options::default(), &deliver))?;
    say_notes(&findings.notes);
    Ok(())
}

/// Over ssh a browser would start on the wrong machine, unless `BROWSER` says how to reach the right one.
fn open_browser(url: &str) -> bool {
    let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
    let has_desktop =
        variable("DISPLAY").or(variable("WAYLAND_DISPLAY")).is_some() && variable("SSH_CONNECTION").is_none();
    let chosen = variable("BROWSER").unwrap_or_default();
    let mut browsers =
        chosen.split(':').filter(|name| !name.is_empty()).chain(has_desktop.then_some("xdg-open"));
    browsers.any(|browser| {
        Command::new(browser).arg(url).stdin(Stdio::null()).stdout(Stdio::null()).spawn().is_ok()
    })
}
