//! `rangemark view`.
//!
//! Each module uses only those before it: `server`.

mod server;

use std::env;
use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, ensure};
use rangemark_export::perfetto;
use rangemark_trace::timeline;
use serde_json::json;

use crate::input::{InputArgs, Opened};
use crate::messages::{say, say_notes};
use crate::{output, system};
use server::{Server, WebContent};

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
    input: InputArgs,
}

pub fn run(mut args: Args) -> Result<ExitCode> {
    args.input.ask_for_samples();
    let ui_folder = local_ui(&args.ui)?;
    let opened = args.input.open()?;
    let server = Server::listen(args.port.unwrap_or(0))?;
    let trace =
        write_perfetto(&opened).with_context(|| format!("cannot write to {}", env::temp_dir().display()))?;
    if trace.metadata()?.len() > COMFORTABLE_BYTES {
        say(
            "this may be more than a browser can hold; --from, --to, --filter and --min-duration cut it down",
        );
    }

    let url = server.url();
    output::print(&format!("{url}\n"))?;
    if args.no_open || !open_browser(&url) {
        let port = server.port();
        let host = system::host_name();
        say(format_args!(
            "open that address. From another machine, first run there: ssh -N -L {port}:127.0.0.1:{port} {host}"
        ));
    }
    if ui_folder.is_none() {
        say("offline, give --ui a folder with Perfetto's UI, or use `rangemark report --format html`");
    }
    say("serving until Ctrl-C");
    let ui = if ui_folder.is_some() { "ui/" } else { &args.ui };
    let settings = json!({ "ui": ui, "title": opened.title() }).to_string();
    server.serve(&WebContent { settings, trace, ui_folder });
    Ok(ExitCode::SUCCESS)
}

/// The folder that `--ui` names, or `None` if it is an address.
fn local_ui(ui: &str) -> Result<Option<PathBuf>> {
    if ui.starts_with("https://") || ui.starts_with("http://") {
        return Ok(None);
    }
    let folder = PathBuf::from(ui);
    ensure!(folder.join("index.html").is_file(), "--ui: {ui} has no index.html, and is no http(s) address");
    Ok(Some(folder))
}

/// Writes the timeline into a temporary file that has no name.
fn write_perfetto(opened: &Opened) -> io::Result<File> {
    let file = Mutex::new(tempfile::tempfile()?);
    let deliver = |chunk: Vec<u8>| file.lock().unwrap_or_else(PoisonError::into_inner).write_all(&chunk);
    let findings = opened.read(|input| {
        perfetto::encode(input, opened.samples.as_ref(), timeline::TimelineOptions::default(), &deliver)
    })?;
    say_notes(&findings.notes);
    Ok(file.into_inner().unwrap_or_else(PoisonError::into_inner))
}

/// Over ssh a browser would start on the wrong machine, unless `BROWSER` says how to reach the right one.
fn open_browser(url: &str) -> bool {
    let is_set = |name| !env::var_os(name).unwrap_or_default().is_empty();
    if is_set("BROWSER") {
        let browsers = env::var("BROWSER").unwrap_or_default();
        return browsers.split(':').any(|browser| open::with_detached(url, browser).is_ok());
    }
    let is_at_desktop = (is_set("DISPLAY") || is_set("WAYLAND_DISPLAY")) && !is_set("SSH_CONNECTION");
    is_at_desktop && open::that_detached(url).is_ok()
}
