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
const READ_TIMEOUT: Duration = Duration::from_secs(60);

/// What there is to serve.
pub struct WebContent {
    /// The JSON that tells the page where the UI is.
    pub settings: String,
    pub trace: File,
    pub ui_folder: Option<PathBuf>,
}

pub struct Server {
    listener: TcpListener,
    /// What the path of every request must start with.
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
    pub fn serve(&self, content: &WebContent) {
        thread::scope(|scope| {
            for stream in self.listener.incoming().flatten() {
                // A browser that went away will ask again.
                let _ = thread::Builder::new().spawn_scoped(scope, move || self.answer(&stream, content));
            }
        });
    }

    fn answer(&self, stream: &TcpStream, content: &WebContent) -> io::Result<()> {
        stream.set_read_timeout(Some(READ_TIMEOUT))?;
        let request = read_request_line(stream)?;
        match self.requested_path(&request).and_then(|path| content.find(path)) {
            Some(resource) => resource.send("200 OK", stream),
            None => Resource { name: "", body: ResponseBody::Text("") }.send("404 Not Found", stream),
        }
    }

    /// The path of a `GET`, after the secret and before any query.
    fn requested_path<'a>(&self, request: &'a str) -> Option<&'a str> {
        let url = request.strip_prefix("GET ")?.split([' ', '?']).next()?;
        url.strip_prefix(&self.secret)
    }
}

/// Reads the whole head of a request, since closing with it unread would reset the connection. Gives its first line.
fn read_request_line(stream: &TcpStream) -> io::Result<String> {
    let mut first = None;
    for line in BufReader::new(stream.take(MAX_REQUEST_BYTES)).lines() {
        let line = line?;
        if line.is_empty() {
            break;
        }
        first.get_or_insert(line);
    }
    Ok(first.unwrap_or_default())
}

struct Resource<'a> {
    /// Its extension gives the media type.
    name: &'a str,
    body: ResponseBody<'a>,
}

enum ResponseBody<'a> {
    Text(&'a str),
    File(File),
}

impl Resource<'_> {
    fn send(&self, status: &str, mut stream: &TcpStream) -> io::Result<()> {
        let length = match &self.body {
            ResponseBody::Text(text) => text.len() as u64,
            ResponseBody::File(file) => file.metadata()?.len(),
        };
        let head = format!(
            "HTTP/1.1 {status}\r\nContent-Type: {}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n",
            media_type(self.name)
        );
        stream.write_all(head.as_bytes())?;
        match &self.body {
            ResponseBody::Text(text) => stream.write_all(text.as_bytes()),
            ResponseBody::File(file) => send_file(file, stream),
        }
    }
}

/// It reads by offset, since every request for the trace shares one position.
fn send_file(file: &File, mut stream: &TcpStream) -> io::Result<()> {
    let mut chunk = vec![0; 1 << 16];
    let mut sent = 0;
    loop {
        let count = file.read_at(&mut chunk, sent)?;
        if count == 0 {
            return Ok(());
        }
        stream.write_all(&chunk[..count])?;
        sent += count as u64;
    }
}

impl WebContent {
    fn find<'a>(&'a self, path: &'a str) -> Option<Resource<'a>> {
        match path {
            "" => Some(Resource { name: "page.html", body: ResponseBody::Text(include_str!("page.html")) }),
            "settings" => Some(Resource { name: "settings.json", body: ResponseBody::Text(&self.settings) }),
            "trace.pftrace" => {
                Some(Resource { name: path, body: ResponseBody::File(self.trace.try_clone().ok()?) })
            }
            "ui/" => self.ui_file("index.html"),
            _ => self.ui_file(path.strip_prefix("ui/")?),
        }
    }

    fn ui_file<'a>(&self, name: &'a str) -> Option<Resource<'a>> {
        let is_inside = Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
        let path = self.ui_folder.as_ref()?.join(name);
        if !is_inside || !path.is_file() {
            return None;
        }
        Some(Resource { name, body: ResponseBody::File(File::open(path).ok()?) })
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
