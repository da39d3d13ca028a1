//! Serves the page, the trace and a copy of Perfetto's UI, on loopback and under a secret path, since
//! the other users of a login node can reach loopback too.
//!
//! Each connection gets a thread and one answer. `tiny_http`'s pool can leave some of a burst of
//! connections unanswered for as long as the browser keeps the others open.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::unix::fs::FileExt;
use std::path::{Component, Path, PathBuf};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};

const MAX_REQUEST_BYTES: u64 = 64 << 10;
const PATIENCE: Duration = Duration::from_secs(60);

/// What there is to serve.
pub struct Site {
    /// The JSON that tells the page where the UI is.
    pub settings: String,
    pub trace: File,
    pub ui_folder: Option<PathBuf>,
}

/// A server that is listening.
pub struct Server {
    listener: TcpListener,
    secret: String,
}

impl Server {
    /// Port 0 is any free one.
    pub fn listen(port: u16) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .with_context(|| format!("cannot listen on 127.0.0.1:{port}"))?;
        let mut random = [0; 16];
        File::open("/dev/urandom")
            .and_then(|mut file| file.read_exact(&mut random))
            .context("/dev/urandom")?;
        Ok(Self { listener, secret: format!("/{:032x}/", u128::from_ne_bytes(random)) })
    }

    pub fn port(&self) -> u16 {
        self.listener.local_addr().map_or(0, |address| address.port())
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}{}", self.port(), self.secret)
    }

    /// Answers requests until the process is ended.
    pub fn serve(&self, site: &Site) {
        thread::scope(|scope| {
            for stream in self.listener.incoming().flatten() {
                // A browser that went away will ask again.
                let _ = thread::Builder::new().spawn_scoped(scope, move || self.answer(&stream, site));
            }
        });
    }

    fn answer(&self, mut stream: &TcpStream, site: &Site) -> io::Result<()> {
        stream.set_read_timeout(Some(PATIENCE))?;
        let lines = BufReader::new(stream.take(MAX_REQUEST_BYTES)).lines();
        let head = lines.take_while(|line| !line.as_ref().is_ok_and(String::is_empty));
        let head = head.collect::<io::Result<Vec<_>>>()?;
        let url = head.first().and_then(|line| line.strip_prefix("GET ")?.split([' ', '?']).next());
        let found = url.and_then(|url| site.find(url.strip_prefix(&self.secret)?));
        let status = if found.is_some() { "200 OK" } else { "404 Not Found" };
        let (body, name) = found.unwrap_or((Body::Text(""), ""));
        let length = match &body {
            Body::Text(text) => text.len() as u64,
            Body::File(file) => file.metadata()?.len(),
        };
        let about =
            format!("Content-Type: {}\r\nContent-Length: {length}\r\nConnection: close", media_type(name));
        stream.write_all(format!("HTTP/1.1 {status}\r\n{about}\r\n\r\n").as_bytes())?;
        match body {
            Body::Text(text) => stream.write_all(text.as_bytes()),
            Body::File(file) => {
                // By offset, since every request for the trace shares one position.
                let (mut chunk, mut sent) = (vec![0; 1 << 16], 0);
                while let count @ 1.. = file.read_at(&mut chunk, sent)? {
                    stream.write_all(&chunk[..count])?;
                    sent += count as u64;
                }
                Ok(())
            }
        }
    }
}

enum Body<'a> {
    Text(&'a str),
    File(File),
}

impl Site {
    /// The body, and a name whose extension gives its type.
    fn find<'a>(&'a self, path: &'a str) -> Option<(Body<'a>, &'a str)> {
        Some(match path {
            "" => (Body::Text(include_str!("page.html")), "page.html"),
            "settings" => (Body::Text(&self.settings), "settings.json"),
            "trace.pftrace" => (Body::File(self.trace.try_clone().ok()?), path),
            _ => {
                let name =
                    Some(path.strip_prefix("ui/")?).filter(|name| !name.is_empty()).unwrap_or("index.html");
                let inside = Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
                let file =
                    Some(self.ui_folder.as_ref()?.join(name)).filter(|file| inside && file.is_file())?;
                (Body::File(File::open(file).ok()?), name)
            }
        })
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
