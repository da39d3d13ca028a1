//! Serves the page, the trace and a copy of Perfetto's UI, on loopback and under a secret path, since
//! the other users of a login node can reach loopback too.

use std::fs::File;
use std::io::{Read, Seek};
use std::net::Ipv4Addr;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use tiny_http::{Header, Response, ResponseBox};

/// What there is to serve.
pub struct Site {
    /// The JSON that tells the page where the UI is.
    pub settings: String,
    pub trace: File,
    pub ui_folder: Option<PathBuf>,
}

/// A server that is listening.
pub struct Server {
    http: tiny_http::Server,
    secret: String,
}

impl Server {
    /// Port 0 is any free one.
    pub fn listen(port: u16) -> Result<Self> {
        let http = tiny_http::Server::http((Ipv4Addr::LOCALHOST, port))
            .map_err(|error| anyhow!("cannot listen on 127.0.0.1:{port}: {error}"))?;
        let mut random = [0; 16];
        File::open("/dev/urandom")
            .and_then(|mut file| file.read_exact(&mut random))
            .context("/dev/urandom")?;
        Ok(Self { http, secret: format!("/{:032x}/", u128::from_ne_bytes(random)) })
    }

    pub fn port(&self) -> u16 {
        self.http.server_addr().to_ip().map_or(0, |address| address.port())
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}{}", self.port(), self.secret)
    }

    /// Answers requests until the process is ended.
    pub fn serve(&self, site: &Site) {
        for request in self.http.incoming_requests() {
            let path = request.url().split('?').next().and_then(|path| path.strip_prefix(&self.secret));
            let response = path.and_then(|path| site.find(path));
            // A browser that went away will ask again.
            let _ = request.respond(response.unwrap_or_else(|| Response::empty(404).boxed()));
        }
    }
}

impl Site {
    fn find(&self, path: &str) -> Option<ResponseBox> {
        let (response, name) = match path {
            "" => (Response::from_data(include_str!("page.html")).boxed(), "page.html"),
            "settings" => (Response::from_data(&*self.settings).boxed(), "settings.json"),
            "trace.pftrace" => {
                let mut trace = self.trace.try_clone().ok()?;
                trace.rewind().ok()?;
                (Response::from_file(trace).boxed(), path)
            }
            _ => {
                let name =
                    Some(path.strip_prefix("ui/")?).filter(|name| !name.is_empty()).unwrap_or("index.html");
                let inside = Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
                let file =
                    Some(self.ui_folder.as_ref()?.join(name)).filter(|file| inside && file.is_file())?;
                (Response::from_file(File::open(file).ok()?).boxed(), name)
            }
        };
        Some(response.with_header(Header::from_bytes("Content-Type", media_type(name)).ok()?))
    }
}

fn media_type(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript",
        Some("css") => "text/css",
        Some("json") => "application/json",
        Some("wasm") => "application/wasm",
        Some("svg") => "image/svg+xml",
        _ => "application/octet-stream",
    }
}
